"""mxflow_nc: compiling with the flags of MemryX's mx_nc."""

import argparse
import warnings
from pathlib import Path

from mxflow._console import Parser, note, run_command
from mxflow._sdk.compiler import NeuralCompiler

_NAME = "mxflow_nc"
_EXAMPLES = """\
  mxflow_nc -v -m yolov8n.onnx --autocrop -c 4    writes yolov8n.dfp, and a placeholder yolov8n_post.onnx
  mxflow_nc -m face.onnx hand.tflite              writes models.dfp
  mxflow_nc -m model.onnx --outputs head0,head1   what comes after those tensors goes into model_post.onnx"""


def main() -> int:
    return run_command(_NAME, _compile)


def _parser() -> Parser:
    parser = Parser(prog=_NAME, description="Compiles models, with the flags of MemryX's mx_nc.", examples=_EXAMPLES)
    add = parser.add_argument
    add("-m", "--models", "--model", nargs="+", required=True, metavar="FILE", help="ONNX, Keras or TFLite models")
    add("-c", "--num_chips", metavar="N", help="the accelerator's chips, or min (the default)")
    add("--dfp_fname", metavar="FILE", help="the DFP to write (default: the model's name, or models.dfp)")
    add("-is", "--input_shapes", nargs="+", metavar="SHAPE", help="as 1,3,224,224, or without the batch as 224,224,3")
    add("--inputs", metavar="A,B", help="crop before these tensors; | goes between the models' lists")
    add("--outputs", metavar="C,D", help="crop after these tensors")
    add("--autocrop", action="store_true", help="write the _pre, _crop and _post files that programs name")
    add("-v", "--verbose", action="count", default=0, help="print a summary; twice, each stage too")
    ignored = parser.add_argument_group("accepted, with no effect").add_argument
    for flags in ("-g --chip_gen", "-e --effort", "-j --num_processes", "--target_fps", "--input_format"):
        ignored(*flags.split(), metavar="X", default=argparse.SUPPRESS)
    for flags in ("--output_format", "-hpoc_file --hpoc_file", "-hpoc --hpoc", "--extensions"):
        ignored(*flags.split(), metavar="X", nargs="+", default=argparse.SUPPRESS)
    for flags in ("--exp_auto_dp", "--no_sim_dfp", "--sim_dfp", "-so --show_optimization"):
        ignored(*flags.split(), action="store_true", default=argparse.SUPPRESS)
    return parser


def _compile() -> int:
    config = vars(_parser().parse_args())
    models, shapes = config["models"], config["input_shapes"]
    config["dfp_fname"] = config["dfp_fname"] or (Path(models[0]).stem if len(models) == 1 else "models")
    config["input_shapes"] = shapes and ("|" if len(models) > 1 else ";").join(shapes)
    with warnings.catch_warnings(record=True) as caught:
        NeuralCompiler(**config).run()
    for warning in caught:
        note(_NAME, str(warning.message))
    return 0
