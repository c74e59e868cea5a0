"""Prints pyproject.toml's settings for one wheel as shell variables, as cibuildwheel itself reads them."""

import os
import shlex
import sys

from cibuildwheel.options import CommandLineArguments, Options


def main(identifier: str) -> None:
    options = Options("linux", CommandLineArguments.defaults(), env={})
    if not options.globals.build_selector(identifier):
        sys.exit(f"pyproject.toml does not build {identifier}")
    build = options.build_options(identifier)
    variables = build.environment.as_dictionary(os.environ)
    for name, value in variables.items():
        if os.environ.get(name) != value:
            print(f"export {name}={shlex.quote(value)}")
    flags = [
        f"-C{name}={value}"
        for name, values in build.config_settings.items()
        for value in ([values] if isinstance(values, str) else values)
    ]
    print(f"before_all={shlex.quote(build.before_all)}")
    print(f"config_settings=({shlex.join(flags)})")
    print(f"repair_command={shlex.quote(build.repair_command)}")
    print(f"test_requires=({shlex.join(build.test_requires)})")
    print(f"test_command={shlex.quote(build.test_command or '')}")


if __name__ == "__main__":
    main(sys.argv[1])
