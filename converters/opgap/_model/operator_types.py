"""What operator types of different runtimes have in common."""

import re

_SAME = {
    "MatMul": r"(fused|batch|quant)?(matmul|gemm)(v\d|nbits|integer)?|fullyconnected|linear|addmm|b?mm",
    "ConvTranspose": r"(fused)?conv(\dd)?transpose|(group)?deconvolution|(group)?convolutionbackpropdata",
    "Conv": r"(fused|nchwc|qlinear|group|cudnn_)?conv(olution)?(\dd)?",
    "Attention": r"(multihead|groupquery|flash|paged|scaleddotproduct|prompt|incre)*attention\w*",
    "RNN": r"rnn(seq|sequence|cell)?",
    "GRU": r"gru(seq|sequence|cell)?",
    "LSTM": r"lstm(seq|sequence|cell)?",
    "LayerNormalization": r"(skip)?layernorm(alization)?|mvn",
    "Softmax": r"softmax(v2)?",
    "Cast": r"cast|convert|_?to(_copy)?",
    "Reorder": r"reorder(input|output)?|transdata",
    "Transpose": r"transposed?|permute",
    "Copy": r"memcpy.*|copy_?|tensormove|viewcopy",
    "Elementwise": r"add(v2)?|sub(tract)?|mul(tiply)?|muladd|(real)?div(ide)?|"
    r"relu|sigmoid|tanh|(bias|fast|quick)?gelu|erf|eltwise|subgraph",
}
_PATTERNS = {name: re.compile(pattern) for name, pattern in _SAME.items()}

# Where a healthy network is expected to spend its time.
MATRIX = frozenset({"MatMul", "Conv", "ConvTranspose", "Attention", "RNN", "GRU", "LSTM"})
CONVERSIONS = frozenset({"Cast", "Reorder", "Transpose", "Copy"})
_MOVES = re.compile(
    r"expand|broadcast|tile|gather|scatter|transpose|permute|concat|(strided)?slice|split|pad|pack|unpack|select|where|"
    r"index|reverse|repeat|maskedfill|asstrided|tensormove|viewcopy"
)


def _plain(op_type: str) -> str:
    return op_type.lower().removeprefix("aten::")


def common_type(op_type: str) -> str:
    """`Gemm` and `FullyConnected` are both `MatMul`. A type with no known twin stays as it is."""
    return next((name for name, pattern in _PATTERNS.items() if pattern.fullmatch(_plain(op_type))), op_type)


def only_moves_data(op_type: str) -> bool:
    return bool(_MOVES.match(_plain(op_type)))
