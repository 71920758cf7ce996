"""OpenVINO: benchmark_app's files, dumps of `profiling_info`, and the NPU's trace."""

from opgap._model.options import ReadOptions
from opgap._model.trace import Trace
from opgap._readers.capture.files import Capture
from opgap._readers.openvino.detection import assume, detect
from opgap._readers.openvino.layout import group, home, reports_beside
from opgap._readers.reader import Reader


def read(capture: Capture, options: ReadOptions) -> Trace:
    from opgap._readers.openvino import assemble

    return assemble.read(capture, options)


READER = Reader(
    format="openvino",
    title="OpenVINO",
    how_to_capture="benchmark_app -m MODEL -report_type average_counters -exec_graph_path exec_graph.xml",
    detect=detect,
    read=read,
    assume=assume,
    group=group,
    home=home,
    usual_name="counters_report",
    companions=reports_beside,
    options=("--latency", "--time-unit"),
    suffixes=(".csv", ".tsv", ".json", ".jsonl", ".xml", ".log", ".txt"),
    advice={
        "unexplained-latency": (
            "Record the same inputs with opgap.OpenVINORecorder or `opgap record`. Each inference then has its own "
            "node times and latency, which tells input length, warm-up and new shapes from the host's time."
        ),
        "unattributed": "`opgap record` or opgap.OpenVINORecorder tells warm-up and changed shapes from the rest.",
        "unknown-host": "Name your own steps with the span() of opgap.OpenVINORecorder, to learn what the host did.",
        "sync": "Requests wait for a free stream. Keep fewer in flight, or compile with more NUM_STREAMS.",
        "input": "Pass arrays of the model's own type, with share_inputs=True.",
        "output": "Pass share_outputs=True, or read the output tensor in place.",
        "starved": "Keep requests in flight with an AsyncInferQueue, and speed up whatever feeds it.",
        "warmup-on-device": "Run one inference at start-up, and set CACHE_DIR.",
        "copies": "These move weights and activations within the device. Smaller types, such as int8, move less.",
        "shape-change": (
            "Run each shape once at start-up. If there are too many, make the model static with model.reshape() "
            "(--reshape) and pad inputs to that shape, but measure it: the padding is computed too."
        ),
    },
)
