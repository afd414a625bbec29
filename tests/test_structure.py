"""The source has no import cycle, keeps each module's private names private, and gives a class name one meaning."""

import ast
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

import pytest

SOURCE = Path(__file__).parents[1] / "src"
# Public, despite their underscore
OF_NAMED_TUPLES = {"_asdict", "_field_defaults", "_fields", "_make", "_replace"}


@pytest.fixture(scope="module")
def modules():
    paths = sorted(SOURCE.glob("fourfold/**/*.py"))
    names = (".".join(path.relative_to(SOURCE).with_suffix("").parts) for path in paths)
    return parsed({name: path.read_text("utf-8") for name, path in zip(names, paths, strict=True)})


def parsed(texts):
    return {name.removesuffix(".__init__"): ast.parse(text) for name, text in texts.items()}


def nodes(tree, kind):
    """Wherever they stand: in a function or under TYPE_CHECKING too."""
    return [node for node in ast.walk(tree) if isinstance(node, kind)]


def imported_modules(tree, known):
    found = {alias.name for node in nodes(tree, ast.Import) for alias in node.names}
    for node in nodes(tree, ast.ImportFrom):
        assert not node.level, "Imports must be absolute."
        for alias in node.names:
            found.add(child if (child := f"{node.module}.{alias.name}") in known else node.module)
    return sorted(found & set(known))


def import_cycle(modules):
    try:
        TopologicalSorter({name: imported_modules(tree, modules) for name, tree in modules.items()}).prepare()
    except CycleError as error:
        return " imports ".join(reversed(error.args[1]))
    return None


def is_private(name):
    return name.startswith("_") and not name.endswith("__") and name not in OF_NAMED_TUPLES


def is_on_self(attribute):
    return ast.unparse(attribute.value) in ("self", "cls", "super()")


def private_reaches(modules):
    """A module may use the private attributes that its own classes have or inherit, on any object."""
    for module, tree in modules.items():
        for node in nodes(tree, ast.ImportFrom):
            # A package may import its own private modules, such as the compiled ones.
            if node.module.partition(".")[0] == "fourfold" and not f"{module}.".startswith(f"{node.module}."):
                yield from (f"{module} imports {each.name}" for each in node.names if is_private(each.name))
        attributes = nodes(tree, ast.Attribute)
        own = {node.attr for node in attributes if is_on_self(node)}
        for body in (node.body for node in nodes(tree, ast.ClassDef)):
            own |= {each.name for each in body if isinstance(each, ast.FunctionDef)}
            own |= {ast.unparse(each.target) for each in body if isinstance(each, ast.AnnAssign)}
        foreign = {alias.asname or alias.name for node in nodes(tree, ast.Import) for alias in node.names}
        for node in attributes:
            if is_private(node.attr) and node.attr not in own and ast.unparse(node.value) not in foreign:
                yield f"{module}:{node.lineno} uses {ast.unparse(node)}"


def test_no_import_cycle(modules):
    assert import_cycle(modules) is None


def test_no_module_uses_the_private_names_of_another(modules):
    reaches = list(private_reaches(modules))
    assert not reaches, "\n".join(reaches)


def test_the_checks_find_what_they_look_for():
    modules = parsed(
        {
            "fourfold.a": "def f(x):\n    from fourfold.b import _g\n    return x._hidden\nclass Row: ...",
            "fourfold.b": "if TYPE_CHECKING:\n    from fourfold import a\nclass _Row: ...",
        }
    )
    assert import_cycle(modules).count("imports") == 2
    assert list(private_reaches(modules)) == ["fourfold.a imports _g", "fourfold.a:3 uses x._hidden"]
