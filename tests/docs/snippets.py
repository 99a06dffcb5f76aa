"""The fenced blocks of a page, and the rules for which of them run."""

import ast
import doctest
import inspect
import os
import re
import shlex
import sys
import traceback
import types
import warnings
from dataclasses import dataclass
from functools import reduce
from pathlib import Path

import typer
from markdown_it import MarkdownIt

import visfa_gpu as vf

ROOT = Path(__file__).parents[2]
PAGES = sorted(
    path
    for path in [
        *ROOT.glob("*.md"),
        *ROOT.glob("docs/*.md"),
        *ROOT.glob("examples/*.md"),
        *ROOT.glob("datasets/*.md"),
    ]
)

CODE = ("python", "pycon", "bash")
NOT_CODE = ("text", "csv", "json", "yaml", "toml", "nginx")
# The one way to keep a block from running, and the reader sees it.
NEEDS = re.compile(r"# Needs (a GPU|a cluster|the internet|your own data)\b")
SERVERS = ("demo", "serve", "gng")
SETTING_UP = re.compile(r"(pip|conda|mamba|micromamba|git|cd|npm|jupyter|ssh|dask|source|python3? -m venv) ")
DOCTEST_FLAGS = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE


@dataclass(frozen=True)
class Snippet:
    page: str
    line: int
    language: str
    text: str
    # The name of the file that the block shows.
    title: str | None

    @property
    def runs(self):
        return self.language in CODE and not NEEDS.match(self.text)

    def __str__(self):
        return f"{self.page}:{self.line}"


def tokens(text):
    return MarkdownIt("commonmark").enable("table").parse(text)


def snippets(page):
    found = []
    for token in tokens(page.read_text()):
        if token.type in ("fence", "code_block"):
            title = re.search(r'title="([^"]+)"', token.info)
            language = token.info.partition(" ")[0]
            found.append(Snippet(str(page), token.map[0] + 1, language, token.content, title and title[1]))
    return found


def commands(snippet):
    """Each line of a bash block, as its settings of the environment and its words."""
    for line in snippet.text.replace("\\\n", " ").splitlines():
        words, settings = shlex.split(line, comments=True), {}
        while words and (words[0] == "export" or re.match(r"[A-Z_]+=", words[0])):
            name, assigned, value = words.pop(0).partition("=")
            settings |= {name: value} if assigned else {}
        if words or settings:
            yield settings, words


def parse_command(arguments):
    """Raise unless the real command takes these. No option's callback is called."""
    from visfa_gpu.cli import app

    command, arguments = typer.main.get_command(app), list(arguments)
    while hasattr(command, "commands") and arguments and not arguments[0].startswith("-"):
        assert arguments[0] in command.commands, f"There is no command {arguments[0]!r}"
        command = command.commands[arguments.pop(0)]
    for parameter in command.params:
        parameter.callback = None
    if "--help" not in arguments:
        command.make_context("visfa", arguments)


def _check_calls(snippet):
    """Every `vf.name(...)` exists, and takes the arguments given."""
    for node in ast.walk(ast.parse(snippet.text, str(snippet))):
        if isinstance(node, ast.Call) and re.fullmatch(r"vf(\.\w+)+", name := ast.unparse(node.func)):
            named = {keyword.arg: None for keyword in node.keywords if keyword.arg}
            inspect.signature(reduce(getattr, name.split(".")[1:], vf)).bind_partial(*node.args, **named)


def check(snippet):
    """All that can be told of a block without running it."""
    assert snippet.language in CODE + NOT_CODE, f"{snippet}: label the block as one of {CODE + NOT_CODE}"
    if snippet.language == "python":
        _check_calls(snippet)
    for _, words in commands(snippet) if snippet.language == "bash" else ():
        if words[:1] == ["visfa"]:
            parse_command(words[1:])
        elif words[:1] == ["make"]:
            targets = re.findall(r"^([\w-]+):", (ROOT / "Makefile").read_text(), re.MULTILINE)
            assert {word for word in words[1:] if "=" not in word} <= set(targets), f"{snippet}: {words}"
        else:
            assert not words or SETTING_UP.match(shlex.join(words)), f"{snippet}: nothing checks {words}"


def _run_commands(snippet):
    from visfa_gpu.cli import app

    for settings, words in commands(snippet):
        before = dict(os.environ)
        os.environ.update(settings)
        if words[:1] == ["visfa"] and words[1] not in SERVERS:
            assert not app(words[1:], prog_name="visfa", standalone_mode=False), f"{snippet}: {words} failed"
        if words:
            os.environ.clear()
            os.environ.update(before)


def run_doctest(test):
    report = []
    runner = doctest.DocTestRunner(verbose=False, optionflags=DOCTEST_FLAGS)
    assert not runner.run(test, out=report.append, clear_globs=False).failed, "".join(report)


def run_page(page):
    # A real module, as in a script, so that dataclasses and pickle find what the page defines.
    module = sys.modules["page"] = types.ModuleType("page")
    for snippet in snippets(page):
        if snippet.title:
            Path(snippet.title).write_text(snippet.text)
        elif snippet.runs and snippet.language == "bash":
            _run_commands(snippet)
        elif snippet.runs and snippet.language == "pycon":
            test = doctest.DocTestParser().get_doctest(
                snippet.text, {}, page.name, snippet.page, snippet.line
            )
            test.globs = vars(module)
            run_doctest(test)
        elif snippet.runs:
            exec(compile("\n" * snippet.line + snippet.text, snippet.page, "exec"), vars(module))


def apart(function, argument, folder, environment, answer):
    """The body of a process of its own: sends back a traceback, or None."""
    os.chdir(folder)
    os.environ.update(environment)
    warnings.simplefilter("error")
    try:
        function(argument)
    except BaseException:
        answer.send(traceback.format_exc())
    else:
        answer.send(None)
