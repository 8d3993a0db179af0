"""Train a JAX network on MNIST, save it for TensorFlow, test it, fine-tune it and optimize it."""

import os

# TensorFlow and JAX would otherwise probe for a cloud.
os.environ.update(NO_GCE_CHECK="true", TPU_SKIP_MDS_QUERY="1")
os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "2")

import argparse
import sys
from pathlib import Path
from typing import Any

from digits import BadInput, Digits, read_digits

import burnish
from burnish.jax import save_saved_model

CLASSES = 10


def parse_arguments(args: list[str] | None) -> argparse.Namespace:
    common = argparse.ArgumentParser(add_help=False)
    common.add_argument("--data", type=Path, required=True, help="the folder of the IDX files")
    common.add_argument("--network", choices=("mlp", "cnn"), default="cnn")
    common.add_argument("--limit", type=int, help="use at most so many digits of each part")
    saved = argparse.ArgumentParser(add_help=False)
    saved.add_argument("--models", type=Path, default=Path("models"), help="holds NAME/VERSION")
    saved.add_argument("--name", help="default: the network's, with _features if it is only those")
    saved.add_argument("--version", type=int, default=1)
    saved.add_argument("--plot", type=Path, help="write digits and predictions to this image")
    trained = argparse.ArgumentParser(add_help=False)
    trained.add_argument("--epochs", type=int, default=3)

    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(required=True)

    def add(name: str, run: Any, *parents: argparse.ArgumentParser) -> argparse.ArgumentParser:
        command = commands.add_parser(name, parents=[common, *parents], help=run.__doc__)
        command.set_defaults(run=run, features_only=run is fine_tune)
        return command

    command = add("train", train, saved, trained)
    command.add_argument("--features-only", action="store_true", help="save no classifier layer")
    command.add_argument("--serving-batch-size", type=int, default=-1, help="-1 for any")
    command.add_argument("--no-test", action="store_true", help="only train and save")
    add("test", test, saved).add_argument("--features-only", action="store_true")
    add("fine-tune", fine_tune, saved, trained)
    command = add("optimize", optimize, trained)
    command.add_argument("--max-drop", default="1%")
    command.add_argument("--time-limit", help="of the search, such as 90s")
    command.add_argument("-o", "--output", type=Path, default=Path("mnist.burnish"))
    return parser.parse_args(args)


def folder_of(options: argparse.Namespace) -> Path:
    name = options.name or options.network + "_features" * options.features_only
    return Path(options.models, name, str(options.version))


def check(options: argparse.Namespace) -> None:
    """Before any long step."""
    for name in ("limit", "epochs", "serving_batch_size"):
        value = getattr(options, name, None)
        if value is not None and value < 1 and (name, value) != ("serving_batch_size", -1):
            raise BadInput(f"--{name.replace('_', '-')} is {value}.\nGive 1 or more.")
    if options.run is train and folder_of(options).exists():
        raise BadInput(f"{folder_of(options)} exists.\nGive another --version.")
    if (image := getattr(options, "plot", None)) and (image.exists() or not image.parent.is_dir()):
        raise BadInput(f"{image} exists, or its folder does not.\nGive another path for --plot.")


def report(options: argparse.Namespace, digits: Digits, outputs: Any) -> None:
    if outputs.shape[1] != CLASSES:
        print(f"{outputs.shape[1]} features for each of {len(digits)} test digits.")
        if options.plot:
            print("Features are no predictions, so there is no plot.")
        return
    answers = outputs.argmax(axis=1)
    print(f"Accuracy: {(answers == digits.labels).mean():.2%} of {len(digits)} test digits.")
    if options.plot:
        from plot import plot

        plot(digits, answers, options.plot)
        print(f"Wrote {options.plot}.")


def train(options: argparse.Namespace, training: Digits, testing: Digits) -> None:
    """Train a network, save it as a SavedModel, and test that"""
    import networks

    network = networks.NETWORKS[options.network]
    function, params = network.logits, networks.train(network, training, options.epochs)
    if options.features_only:
        function, params = network.features, {k: v for k, v in params.items() if k != "classifier"}
    folder = save_saved_model(
        function,
        params,
        testing.images[:8],
        options.models,
        folder_of(options).parent.name,
        version=options.version,
        batch_sizes=None if options.serving_batch_size == -1 else [options.serving_batch_size],
        gradients=options.features_only,
    )
    print(f"Wrote {folder}.")
    if not options.no_test:
        test(options, training, testing)


def test(options: argparse.Namespace, _training: Digits, testing: Digits) -> None:
    """Test a SavedModel from an earlier run"""
    import saved

    report(options, testing, saved.predict(folder_of(options), testing.images))


def fine_tune(options: argparse.Namespace, training: Digits, testing: Digits) -> None:
    """Train a features-only SavedModel and a new classifier under Keras"""
    import saved

    logits, change = saved.fine_tune(folder_of(options), training, testing, options.epochs)
    print(f"The features' weights moved by up to {change:.4f}.")
    report(options, testing, logits)


def optimize(options: argparse.Namespace, training: Digits, testing: Digits) -> None:
    """Train a network, and find its fastest version"""
    import networks

    network = networks.NETWORKS[options.network]
    params = networks.train(network, training, options.epochs)
    package = burnish.optimize(
        network.logits,
        testing.images,
        testing.labels,
        params=params,
        max_drop=options.max_drop,
        time_limit=options.time_limit,
    )
    print(package)
    package.save(options.output)
    print(f"Wrote {options.output}.")


def main(args: list[str] | None = None) -> int:
    options = parse_arguments(args)
    try:
        check(options)
        options.run(options, *(part[: options.limit] for part in read_digits(options.data)))
    except (BadInput, burnish.Error) as error:
        print(f"error: {error}", file=sys.stderr)
        return 2
    return 0


if __name__ == "__main__":
    sys.exit(main())
