"""What to try, by finding or cause. A reader's own wording replaces the general one."""

GENERAL_ADVICE = {
    "launch": "Replay the launches as a captured graph, fuse small operators, or raise the batch size.",
    "launch-beside-graphs": "Most kernels are replayed as graphs already. Capture the rest too, or fuse them.",
    "slow-launch": (
        "A launch should take microseconds. It may load a kernel on its first use, or wait for a lock or a full queue: "
        "see whether the same kernel's later launches are quick."
    ),
    "dispatch": "The operators are too small for the cost of calling them. Fuse them, or raise the batch size.",
    "start-up": (
        "Pay it before real traffic, with one warm-up inference. To see the cost of every inference, mark the later "
        "ones with --run-marker, or select them with --between."
    ),
    "one-run": "Profile more runs, three at least, before you change anything: the later ones show what recurs.",
    "sync": "Take the synchronize out of the loop: keep results on the device, and read them back later or less often.",
    "memory": "Allocate once and reuse the buffers. Fixed shapes let a caching allocator do that for you.",
    "load": "This should happen once. Keep shapes fixed, and create sessions, streams and kernels outside the loop.",
    "data": "Prepare the next input while the device works: in workers or a thread, into pinned memory.",
    "user-code": "Speed that code up. If the next inference does not need its result, let it run in another thread.",
    "waits-for-work": (
        "If it waits for requests, that is spare capacity: record under more load. If not, speed up what it waits for."
    ),
    "python": "Take that Python out of the path between two kernels, or compile the model so that less of it runs.",
    "slow-call": "Look at that call in the marked gap. Replace it, or move it to where the device has work queued.",
    "many-calls": "Compile the model, so that each operator is not dispatched anew, or raise the batch size.",
    "long-dispatch": (
        "The runtime was probably waiting for a thread to wake, or for a core. "
        "Run the operators one after another, with no more threads than there are free cores."
    ),
    "inside-runtime": (
        "The runtime spends it around its nodes, as it does on working out dynamic shapes, or on many tiny nodes. "
        "Try fixed shapes if they are dynamic, else a larger batch."
    ),
    "unknown-host": "Mark your own steps as regions, or record Python's stack, to learn what the host did.",
    "setup": "Prepare inputs ahead of the run, and keep them on the device.",
    "teardown": "Keep outputs on the device, or overlap what follows the run with the next one.",
    "host-edges": "Reuse input and output buffers. In parallel mode, try sequential: waking threads counts here.",
    "input": "Pass inputs of the model's own type and layout, and share their memory instead of copying.",
    "output": "Share the outputs' memory instead of copying.",
    "unattributed": "Capture the host's launch times to learn it.",
    "unexplained-latency": "Record each inference with its own counters and latency, which tells these apart.",
    "unexplained-in-recording": (
        "Record a freshly compiled model on one stream, from its first inference: each then has its own node times."
    ),
    "starved": (
        "If that is no pause of your choosing, mark your own steps as regions to learn what fills it. "
        "Then shorten it, or keep several requests in flight."
    ),
    "warmup": "Run one inference before real traffic, and leave it out of measurements.",
    "warmup-on-device": "Run one inference before real traffic, and leave it out of measurements.",
    "growing-cache": (
        "The cache grows with every token, so each run has a new shape. "
        "Keep it inside the runtime, as a stateful model does, or in a buffer of fixed size."
    ),
    "shape-change": "Pad inputs to a few fixed shapes, and run each once at start-up.",
    "slow-run": (
        "Open the marked run beside a usual one. If all its operators are slower, look for other load or throttling."
    ),
    "stalled-call": (
        "One call that stalls now and then has most likely lost its core to another process or thread. "
        "Record again on a quiet machine before you tune that operator."
    ),
    "not-scheduled": (
        "Other work had the cores, or the process was stopped. Use no more threads than there are free cores, "
        "and record again on a quiet machine before you tune anything."
    ),
    "slow-shape": "Batch inputs of like size together, or cap their size, if the tail matters.",
    "hot-operator": "Tune this first: check its shapes and types with --op, and look for a fused or a cheaper form.",
    "hot-operator-without-shapes": "Tune this first: look for a fused or a cheaper form, or call it less often.",
    "hot-products": "Tune this first. `--by shape` shows how far its shapes are from the device's limits.",
    "hot-products-on-cpu": "Give it more threads, if there are free cores, or less work.",
    "compute-bound": "Tuning these kernels gains little. As they are, only less work or a faster device will help.",
    "compute-bound-on-cpu": (
        "Tuning these kernels gains little. As they are, only less work will help, or more threads on free cores."
    ),
    "memory-roof": "Faster arithmetic will not help. Fuse these with their neighbours, or move fewer bytes.",
    "kernel-headroom": (
        "See `--by shape`. Try a larger batch, sizes that are multiples of 64, or a fused form. "
        "No kernel reaches the limit itself, so expect a part of this."
    ),
    "small-kernels": "These calls are too short to fill the device. Fuse them, or raise the batch size.",
    "slow-dtype": (
        "On an accelerator, cast to int32 or float16 before it, and back after it: its kernel for this type is a slow "
        "one. On a CPU the casts seldom pay: move less data, as by letting the next operator broadcast."
    ),
    "cpu-fallback": "Replace these operators, or their data types, with ones that the device supports.",
    "conversions": "Keep one data type and layout through the model, and keep tensors on the device between runs.",
    "copies": "Keep tensors on the device between runs, or let the copies overlap with compute.",
    "vector-heavy": "Fuse the element-wise and normalization operators, so that the matrix cores wait less.",
    "low-utilization": "Give each core more work at a time: larger tiles, and double buffering.",
    "scalar-bound": "Move its per-element work and address arithmetic into vector instructions, on larger tiles.",
    "memory-bound": "Move less data: fuse it with its neighbours, or double-buffer its loads.",
    "memory-headroom": "Try a larger batch, and compare with `opgap diff --batch-size`.",
    "exposed-communication": (
        "Merge all ranks to decide. If one is late, `straggler` names it: speed that rank up. "
        "If they arrive together, send less, or overlap the collectives with compute."
    ),
    "collective-wait": (
        "Look for the slowest rank, which the others wait for: merge all ranks, and `straggler` names it. "
        "If none is late, the cost is in starting each collective, so join small ones."
    ),
    "collective-transit": (
        "Send less, as with a smaller data type, or overlap the collectives with compute. "
        "Compare the bandwidth in `--by collective` with that of your links."
    ),
    "collective-among-ranks": (
        "Merge any ranks that are missing: `straggler` names one that is late. "
        "If none is, join small collectives, or overlap them with compute."
    ),
    "straggler": "Look at what that rank does before the marked collective: uneven data, a slower host, or more work.",
}
