"""Any other Chrome trace, such as VizTracer's, py-spy's or an application's own: host tracks, with no budget."""

from opgap._model.options import ReadOptions
from opgap._model.trace import Trace
from opgap._readers.capture.files import Capture, File
from opgap._readers.chrome.events import looks_like_events
from opgap._readers.reader import Guess, Reader


def detect(file: File) -> Guess | None:
    """Most vendors write such events too, so this reader is asked last, and only about a file that the user names."""
    if file.head.lstrip().startswith(("[", "{")) and looks_like_events(file.head):
        return Guess("trace")
    return None


def read(capture: Capture, options: ReadOptions) -> Trace:
    from opgap._readers.context import trace

    return trace.read(capture, options)


READER = Reader(
    format="chrome",
    title="Any other Chrome trace",
    how_to_capture="viztracer -o app.json app.py, or py-spy record -f chrometrace -o app.json -- python app.py.",
    detect=detect,
    read=read,
    assume=lambda _: "trace",
    suffixes=(".json",),
)
