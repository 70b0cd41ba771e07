"""The command line of `./run_all.sh speed`."""

import argparse

import torch

from . import gpu, inference, product, senses, training

PARTS = {
    "semeval": training.benchmark_semeval,
    "vua": training.benchmark_vua,
    "magpie": training.benchmark_magpie,
    "epoch": training.benchmark_magpie_epoch,
    "fp32": training.benchmark_fp32,
    "ding": senses.benchmark_sense_training,
    "predict": inference.benchmark_predict,
    "encode": inference.benchmark_encode,
    "nearest": inference.benchmark_nearest,
    "peak": product.benchmark_matrix_multiplication,
    "loading": product.benchmark_loading,
    "growth": product.benchmark_scaling,
    "finding": product.benchmark_finder,
    "notebooks": product.benchmark_notebooks,
}
GPU_PARTS = {
    "gpu": gpu.benchmark_magpie_epoch,
    "gpu_learning": gpu.benchmark_precisions,
    "gpu_predict": gpu.benchmark_predict,
}


def main() -> None:
    """Run and record the parts that the command line names."""
    parts = PARTS | GPU_PARTS
    parser = argparse.ArgumentParser(
        "run_all.sh speed",
        description="Measure speed and memory, compared with the usual tools.",
        epilog="\n".join(f"  {name:12} {benchmark.__doc__}" for name, benchmark in parts.items()),
        formatter_class=argparse.RawTextHelpFormatter,
    )
    parser.add_argument("parts", nargs="*", help="default: all. Run them on an idle machine.")
    names = parser.parse_args().parts or list(parts)
    if unknown_names := set(names) - set(parts):
        parser.error(f"unknown part: {', '.join(sorted(unknown_names))}")
    for name in names:
        if name in GPU_PARTS and not torch.cuda.is_available():
            print(f"{name}: skipped, since there is no NVIDIA GPU.")
        else:
            parts[name]()


if __name__ == "__main__":
    main()
