"""Random sequences of install commands, with the files and settings that they use."""

import random
from dataclasses import dataclass, field
from datetime import timedelta

from tests.installers.packages import DAYS, FIRST_DAY, ON_INDEXES, VARIANTS, VERSIONS

FLAGS = {
    "pip": ["-U", "-U", "-U --upgrade-strategy eager", "--upgrade-strategy eager", "--force-reinstall", "--no-deps"],
    "uv": [
        "-U",
        "--reinstall",
        "--no-deps",
        "--resolution lowest",
        "--resolution lowest-direct",
        "--index-strategy unsafe-first-match",
        "--index-strategy unsafe-best-match",
    ],
}


@dataclass
class Command:
    installer: str
    words: list[str] = field(default_factory=list)
    variables: dict[str, str] = field(default_factory=dict)
    files: dict[str, str] = field(default_factory=dict)

    def __str__(self):
        program = "pip" if self.installer == "pip" else "uv pip"
        settings = [f"{name}={value}" for name, value in self.variables.items()]
        return " ".join([*settings, program, *(f"'{word}'" if set(word) & set("<>*") else word for word in self.words)])


def sequence(seed, server):
    rng = random.Random(seed)
    installer, commands = rng.choice(["pip", "uv"]), []
    for number in range(rng.randint(1, 4)):
        tool = installer if rng.random() < 0.85 else rng.choice(["pip", "uv"])
        if number and rng.random() < 0.08:
            commands.append(Command(tool, ["uninstall", *["-y"] * (tool == "pip"), rng.choice(list(VERSIONS))]))
        else:
            commands.append(_install(rng, Command(tool, ["install"]), server, number))
    return commands


def _install(rng, command, server, number):
    variant = rng.choice(VARIANTS)
    index = f"{server}/whl/{variant}"
    source = rng.choice(["", "", "", "--index-url", "--extra-index-url", "--extra-index-url"])
    pool = [*ON_INDEXES, "arrays"] if source == "--index-url" else list(VERSIONS)
    names = rng.sample(pool, rng.choice([1, 1, 2, 2, 3]))
    wanted = [_requirement(rng, name, variant if source else "") for name in names]
    sources = [[source, index]] if source else []
    if source == "--extra-index-url" and rng.random() < 0.3:
        other = [f"{server}/whl/{rng.choice(VARIANTS)}", f"{server}/simple"]
        sources.append(rng.choice([["--extra-index-url", other[0]], ["--index-url", other[1]]]))
    if rng.random() < 0.25:
        command.files[f"r{number}.txt"] = "".join(f"{line}\n" for line in [*map(" ".join, sources), *wanted])
        command.words += ["-r", f"r{number}.txt"]
        if source and rng.random() < 0.3:
            command.words += [source, f"{server}/whl/{rng.choice(VARIANTS)}"]
    elif len(sources) == 1 and rng.random() < 0.2:
        command.variables[f"{command.installer}_{source[2:]}".upper().replace("-", "_")] = index
        command.words += wanted
    else:
        command.words += [*wanted, *(word for pair in sources for word in pair)]
    for flags in rng.sample(FLAGS[command.installer], rng.choice([0, 0, 1, 1, 2])):
        if flags.split()[0] not in command.words:
            command.words += flags.split()
    for option, chance in (("--constraint", 0.15), ("--override", 0.15 * (command.installer == "uv"))):
        if rng.random() < chance:
            name = f"{option[2]}{number}.txt"
            command.files[name] = _requirement(rng, rng.choice(["blaze", "blaze", "arrays"]), "", bare=0) + "\n"
            command.words += [option, name]
    if command.installer == "uv" and rng.random() < 0.15:
        command.words += ["--exclude-newer", str(FIRST_DAY + timedelta(rng.randrange(155, DAYS, 50)))]
    return command


def _requirement(rng, name, variant, bare=4):
    version = rng.choice(VERSIONS[name])
    series = version.rpartition(".")[0]
    forms = [
        f"=={version}",
        f"=={version}",
        f">={version}",
        f"<={version}",
        f"=={series}.*",
        f"~={series}",
        f"!={version}",
    ]
    forms += [f"=={version}+{variant}"] * (bool(variant) and name in ON_INDEXES)
    return name + rng.choice(forms + [""] * bare)
