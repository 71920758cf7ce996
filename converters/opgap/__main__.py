import sys


def main() -> None:
    try:
        from opgap import _cli
    except KeyboardInterrupt:
        sys.exit(130)
    _cli.main()


if __name__ == "__main__":
    main()
