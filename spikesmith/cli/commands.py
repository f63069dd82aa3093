"""The table of commands. A command's module is imported only when the command is called."""

GROUPS = {
    "ist": "Inter-spike-timing filters.",
    "wur": "Wake-up receivers.",
    "xor": "The noisy analog XOR network.",
    "evolve": "Evolved spiking networks.",
}

# Words on the command line, `module:function` under spikesmith.cli, and one line of help.
# fmt: off
COMMANDS: list[tuple[str, str, str]] = [
]
# fmt: on
