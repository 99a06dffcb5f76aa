"""What pyproject.toml asks for. Run as a script, it prints each lower bound as a pin, for `make lowest`."""

import re
import tomllib
from pathlib import Path

ROOT = Path(__file__).parents[2]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]


def name_of(requirement):
    return re.match(r"[\w.-]+", requirement)[0].lower().replace("_", "-")


def lower_bounds(*extras):
    """Each dependency's lowest version, or None."""
    wanted = PROJECT["dependencies"] + [
        r for extra in extras for r in PROJECT["optional-dependencies"][extra]
    ]
    return {name_of(each): (found := re.search(r">=([\d.]+)", each)) and found[1] for each in wanted}


if __name__ == "__main__":
    for name, version in lower_bounds("cluster", "lab").items():
        # Each release of torch is gigabytes of CUDA libraries.
        if name != "torch":
            print(f"{name}=={version}")
