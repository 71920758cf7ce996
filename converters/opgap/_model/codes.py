"""The catalogue of diagnostics. docs/diagnostics.md is made from it."""

from dataclasses import dataclass

from opgap._model.metadata import Diagnostic, Severity


@dataclass(frozen=True)
class Code:
    """One kind of diagnostic. A warning may change how a result is read; an `info` only accounts for something."""

    name: str
    severity: Severity
    meaning: str

    def diagnostic(self, message: str, count: int = 1, source: str | None = None) -> Diagnostic:
        return Diagnostic(code=self.name, severity=self.severity, message=message, count=int(count), source=source)


CATALOGUE: list[Code] = []


def _listed(name: str, severity: Severity, meaning: str) -> Code:
    code = Code(name, severity, meaning)
    CATALOGUE.append(code)
    return code


def _warning(name: str, meaning: str) -> Code:
    return _listed(name, "warning", meaning)


def _info(name: str, meaning: str) -> Code:
    return _listed(name, "info", meaning)


# Files
CUT_OFF = _warning("cut_off", "A file ends early. What it would have held is missing.")
DAMAGED_EVENTS = _warning("damaged_events", "Some events of a JSON trace could not be read.")
ENCODING = _warning("encoding", "A file is not UTF-8, so its encoding was detected. Names may be misspelt.")
FOLDER_GIVES_MORE = _warning(
    "folder_gives_more", "Another file beside this one would replace estimates with measurements."
)
MISSING_SLICE = _warning("missing_slice", "One slice of a sliced export is missing, so its time is unobserved.")
PASSED_OVER = _warning("passed_over", "A folder holds files that opgap recognises and does not use.")
UNREADABLE_CAPTURE = _warning("unreadable_capture", "One capture of a folder could not be read, and is left out.")
UNREADABLE_FILE = _warning("unreadable_file", "One file of a capture could not be read, and is left out.")
UNTIMED_EVENTS = _warning("untimed_events", "Events with no usable start or duration are left out.")
UNUSED_OPTION = _warning("unused_option", "An option has no effect on this input.")
OTHER_FLOWS = _info("other_flows", "Arrows that lead from no launch to a kernel are not drawn.")

# Runs, gaps and selections
BENCH = _warning("bench", "The runtimes' outputs differ or were not compared, or generated inputs may decide the work.")
CONCURRENT_RUNS = _warning("concurrent_runs", "Runs that overlap the selected ones are left out.")
CUT_AT_SELECTION = _info("cut_at_selection", "Kernels that reach past a selection are cut at its edge.")
DIFF = _warning("diff", "The two sides of a comparison differ in a way that may distort it.")
FAR_APART = _warning("far_apart", "The sources of a merge lie so far apart that most of the timeline is empty.")
GAPS_ESTIMATED = _warning("gaps_estimated", "With no launch times, gaps are labelled by their length.")
LAUNCH_AFTER_WORK = _info("launch_after_work", "Kernels seem to start before their launch, as the two clocks differ.")
LONG_QUEUE_WAIT = _warning(
    "long_queue_wait", "Launched work waited over 1 ms for nothing recorded, so that time is unobserved."
)
NO_DEVICE_EVENTS = _warning("no_device_events", "The profile has no events from a device, so its runs are unobserved.")
NO_WORK = _warning("no_work", "No operator ran in the profile or the selection, so there is no budget.")
PROFILER_SHARE = _info("profiler_share", "Much of the time between nodes was added by profiling itself.")
RUNS_ESTIMATED = _warning(
    "runs_estimated", "The source marks no runs, so they were found in a repeating sequence of kernels."
)
RUNS_WITHOUT_WORK = _warning("runs_without_work", "Some runs hold no recorded work. Empty steps count in no latency.")

# One run in two files
JOINED = _warning("joined", "A profile was joined with its device's own file, so where the work lies is an estimate.")
NOT_JOINED = _warning("not_joined", "A profile and a device's own file do not fit each other, so they stay apart.")

# Other Chrome traces
BUFFER_FULL = _warning("buffer_full", "The tracer's buffer was full, so the earliest calls are missing.")
CONTEXT_ONLY = _warning("context_only", "A Chrome trace has no kernels that opgap knows, so it has no budget.")
END_ARGUMENTS = _info("end_arguments", "A slice keeps the arguments of its begin, and not those of its end.")
OTHER_EVENTS = _warning("other_events", "Events that are no slices, marks or counters are left out.")

# Outputs
LARGE_TRACE = _warning("large_trace", "The timeline may be too large for a browser.")
LONG_TRACE = _warning("long_trace", "Chrome JSON loses nanoseconds in a trace this long.")

# Whole programs
RECORDING_FAILED = _warning("recording_failed", "A part of the recording failed and is missing. The program went on.")
UNFINISHED_PROCESS = _warning(
    "unfinished_process", "A process was killed or outlived the command, so its last runs and operators may be missing."
)

# ONNX Runtime
OPERATORS_BOUNDED = _warning(
    "operators_bounded", "Past the bound on detail, runs have their times but no operators, so they are unobserved."
)
PROVIDERS_SET = _info("providers_set", "The recorded session was made anew by set_providers().")
UNFINISHED_RUN = _warning("unfinished_run", "The profile ends within a run, whose time is unobserved.")
CLAMPED = _info("clamped", "Events that outlast their parent by rounding are cut by 1 us.")
DEVICE_CLOCK = _warning(
    "device_clock", "A device's events do not fit their runs on any one clock, so its runs are unobserved."
)
DEVICE_CLOCK_SHIFTED = _warning(
    "device_clock_shifted", "A device's events were moved to fit the host's clock, so its gaps' causes are estimates."
)
EMPTY_FENCES = _info("empty_fences", "Fence events of no length are left out.")
EVENT_CAP = _warning("event_cap", "ONNX Runtime stopped recording at its cap on events.")
NO_CUDA_KERNELS = _info("no_cuda_kernels", "This build of ONNX Runtime does not record CUDA's kernels.")
GENERATED_INPUTS = _warning("generated_inputs", "The values of generated inputs may decide how much work is done.")
NO_GRAPH = _info("no_graph", "The recorder could not keep the optimized graph.")
NO_PEAK = _warning("no_peak", "The CPU's peak could not be measured, so rates have no share of it.")
NO_PROFILE = _warning("no_profile", "The runtime wrote no profile of some runs, so they are unobserved.")
NO_PROVIDER = _warning("no_provider", "Nodes name no execution provider, so their device is assumed.")
NODES_OUTSIDE_RUNS = _warning(
    "nodes_outside_runs", "Nodes lie in no recorded run, so the gaps around them are unobserved."
)
TWO_SESSIONS = _warning("two_sessions", "One file holds the events of two sessions, which are placed in turn.")
UNESCAPED_NAMES = _warning(
    "unescaped_names", "This release wrote names without escaping them, so they were read literally."
)
UNLINKED_WORK = _info("unlinked_work", "Device events could be tied to no node.")

# OpenVINO
HIDDEN_BODIES = _warning(
    "hidden_bodies", "A GPU's counters leave out the body of an If or a loop, so the rest is unobserved."
)
PRINTED_LINES = _info("printed_lines", "Printed counters have no header, so their order is assumed.")
UNUSED_FILES = _info("unused_files", "Files of a capture were recognised, and not used.")
BENCHMARK_FAILED = _warning("benchmark_failed", "The benchmark tool reported an error.")
COARSE_TIMES = _warning("coarse_times", "The times are whole milliseconds, so shorter nodes are lost.")
GRAPH_BESIDE = _info("graph_beside", "An execution graph beside this file would give shapes and original names.")
INFERENCE_ROWS = _info("inference_rows", "Rows about whole inferences are left out.")
LAYER_LINES = _info("layer_lines", "Lines that sum up an NPU's layers are left out, as their tasks are drawn.")
MEANS_WITH_ONE_LATENCY = _warning("means_with_one_latency", "Counters that are means are paired with a single latency.")
MEDIAN_LATENCY = _warning("median_latency", "The report has no mean latency, so its median stands in.")
NO_DMA_TASKS = _warning("no_dma_tasks", "An NPU trace has no DMA tasks, so its gaps may be data movement.")
NO_LATENCY = _warning("no_latency", "With no latency, the time outside the nodes is unknown.")
NO_TOTAL = _warning("no_total", "A table of counters has no Total row, so lost rows would go unnoticed.")
NO_COUNTERS = _warning("no_counters", "A model ran without counters, so its runs have no nodes.")
NODE_ERROR = _info("node_error", "Node times are differences of running means, with a bounded error.")
NODE_ORDER = _warning("node_order", "The nodes are sorted, not in execution order.")
NODE_TIMES_ARE_MEANS = _warning(
    "node_times_are_means", "Each run's node times could not be recovered from the running means."
)
NODE_TIMES_AVERAGED = _warning("node_times_averaged", "Node times of later inferences are means over windows.")
NODES_EXCEED_LATENCY = _warning("nodes_exceed_latency", "The nodes sum to more than the latency.")
NODES_WITHOUT_TIME = _info("nodes_without_time", "Nodes that took no time are not drawn.")
REPORT_BESIDE = _warning(
    "report_beside", "The latency is from a report beside the counters, which may be another run's."
)
REQUEST_QUEUE = _warning("request_queue", "More requests than streams were in flight, so the latency includes waiting.")
SECONDS_DROPPED = _warning("seconds_dropped", "A sorted report drops whole seconds from a node's time.")
SEVERAL_DEVICES = _warning("several_devices", "Nodes of several devices are counted together.")
SEVERAL_RUNS = _warning("several_runs", "A file holds several runs of a benchmark tool, of which the last is read.")
SHORT_NAMES = _warning("short_names", "The log cuts long names short.")
SIMULATED = _warning("simulated", "The trace is the compiler's simulation, not a measurement.")
SNAPSHOTS = _warning(
    "snapshots", "Snapshots of the counters do not give each inference's times, so only the last is used."
)
SNAPSHOTS_RECOVERED = _info(
    "snapshots_recovered", "Each inference's node times were recovered from snapshots of the counters."
)
TIME_UNIT = _warning("time_unit", "The times have no unit, so it was worked out from the data.")

# LiteRT
CLOSED_PARTITIONS = _info("closed_partitions", "A delegate's partition is one node, with its copies and waits inside.")
INNER_TABLES = _info("inner_tables", "Tables of subgraphs, or of a delegate's own operators, are not drawn.")
MERGED_CALLS = _info("merged_calls", "A row stands for several calls, whose true order is unknown.")
NOT_DELEGATED = _info("not_delegated", "XNNPACK left some nodes to the runtime's built-in kernels.")
STATED_TOTALS = _info(
    "stated_totals", "The printed times of initialisation, warm-up and all runs, which are not drawn."
)
TIMES_FROM_SHARES = _warning(
    "times_from_shares", "The nodes do not sum to their stated total, so each is given its stated share of it."
)
UNEVEN_RUNS = _warning("uneven_runs", "The slowest run took over twice the mean, which is all that is drawn.")

# trtexec
BLOCKING_ENQUEUE = _warning("blocking_enqueue", "Layers were profiled during the queries, so each enqueue waits.")
DLA_WAITS = _warning("dla_waits", "A DLA's time is in the rows that wait for it, and not in its layers.")
ENQUEUES_SHIFTED = _info("enqueues_shifted", "The enqueues were moved to fit the GPU's clock.")
LAYER_MEANS = _info("layer_means", "The layers' mean times stand end to end, apart from the queries.")
LONG_ENQUEUE = _warning("long_enqueue", "An enqueue lasts about as long as its query, so compute may hide gaps.")
MEAN_QUERY = _info("mean_query", "The log has only statistics, so one mean query is drawn.")
NO_LAYER_INFORMATION = _info("no_layer_information", "Without detailed layer information, layers have only names.")
NO_LAYER_PROFILE = _info("no_layer_profile", "Without a layer profile, the engine is one span.")
OTHER_SESSION = _warning("other_session_file", "A file is of another session or engine than the rest, and is left out.")
SWAPPED_TIMES = _info("swapped_times", "TensorRT 7 swaps the times of the enqueue and the input copy.")
WARM_UP_QUERIES = _info("warm_up_queries", "The first runs are trtexec's warm-up, which its own figures leave out.")

# A program's Python
NOT_SAMPLED = _warning("not_sampled", "Python was not sampled, or only for a part of the recording.")
SHORT_COLLECTIONS = _info("short_collections", "After very many garbage collections, the short ones are left out.")

# msProf
NO_KERNELS = _warning("no_kernels", "The capture holds no kernel.")
NO_START_TIMES = _warning("no_start_times", "The table has durations only, so operators are laid end to end.")
OLDER_EXPORT = _info("older_export", "Files of an older export of the same capture are left out.")
OTHER_DATABASES = _info("other_databases", "Of several databases, only the one that holds the most is read.")
OVERLAP_ANALYSIS = _info(
    "overlap_analysis", "The vendor's Overlap Analysis tracks are left out, as the budget holds the same."
)
REPEATED_KERNELS = _info("repeated_kernels", "Kernels that stand in two tables are counted once.")
ROUNDED_STARTS = _warning(
    "rounded_starts", "A spreadsheet has rounded the start times, so positions and short gaps are not exact."
)
STRAY_CALLS = _warning("stray_calls", "Host calls that lie over a week from any task are left out.")
STRAY_COUNTERS = _warning("stray_counters", "Counter samples that lie over an hour from all else are left out.")
STRAY_TRANSITS = _info("stray_transits", "Transit times that fit no collective of the capture are left out.")
STRAY_START = _warning("stray_start", "Kernels lie over an hour apart, and that pause fills the budget.")
UNREADABLE_COUNTER = _warning(
    "unreadable_counter", "Text stands where counters should: a memory table's column, or a kernel's cell, is left out."
)
UNREADABLE_FACTS = _info("unreadable_facts", "A small JSON file that holds no timing is not valid, and is left out.")
ZERO_COUNTERS = _info("zero_counters", "Counters that never leave zero are left out.")

# QNN
APPENDED_SESSIONS = _warning("appended_sessions", "One file holds the runs of several sessions, and all are counted.")
BACK_TO_BACK = _warning("back_to_back", "The file has no start times, so its runs are drawn with no pause between.")
CYCLE_SHARES = _warning("cycle_shares", "Operators have cycles only, so each one's time is its share of the run's.")
NO_ACCELERATOR_TIME = _warning("no_accelerator_time", "A run does not state its time on the NPU, which is unobserved.")
NO_OPERATORS = _warning("no_operators", "The profile times whole runs, and lists no operators.")
QHAS = _info("qhas", "What Qualcomm's own summary states about one run.")
TOTALS_NOT_NESTED = _warning("totals_not_nested", "A run's total exceeds the one that should hold it, and is cut.")
UNKNOWN_ROWS = _info("unknown_rows", "Rows of no known kind are left out.")

# Nsight Systems
WHOLE_GRAPHS = _warning("whole_graphs", "CUDA graphs were recorded without their kernels, so each counts as compute.")
WORK_WITHOUT_LAUNCH = _warning(
    "work_without_launch", "Work has no launch in its process, so the causes of the gaps before it are estimates."
)
UNREAD_TABLES = _info("unread_tables", "An export has events that opgap does not read, such as CPU samples.")

# PyTorch
GRAPH_CAPTURE = _warning("graph_capture", "The time spent capturing a graph is unobserved, not host overhead.")
PARTIAL_REPLAYS = _warning("partial_replays", "Replays of a graph lack kernels, whose time is unobserved.")
UNKNOWN_DEVICE_EVENTS = _warning(
    "unknown_device_events", "A device has events of an unknown category, so their time is unobserved."
)
LOST_KERNELS = _warning("lost_kernels", "Launch calls have no recorded kernel, so the time after them is unobserved.")
OUTSIDE_MARKS = _info("outside_marks", "Marks before or after all spans are left out.")
PROFILER_SPAN = _info("profiler_span", "The span of the profiler itself is left out.")
