"""The command line. Each command is the module of its name, and imports its heavy parts when it runs."""

import logging
import pkgutil
from importlib import import_module

import click

from partloop.errors import PartloopError
from partloop.runtime.progress import bars_hidden
from partloop.runtime.threads import limit_process


class _Messages(logging.StreamHandler):  # type: ignore[type-arg]
    def emit(self, record: logging.LogRecord) -> None:
        with bars_hidden():
            super().emit(record)


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        modules = (module.name for module in pkgutil.iter_modules(__path__))
        return sorted(name.rstrip("_") for name in modules if not name.startswith("_"))

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.list_commands(ctx):
            return None
        module = "import_" if cmd_name == "import" else cmd_name
        command: click.Command = import_module(f"{__name__}.{module}").command
        return command

    def invoke(self, ctx: click.Context) -> object:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise
        except (PartloopError, OSError) as error:
            raise click.ClickException(str(error)) from error
        except MemoryError as error:
            raise click.ClickException("out of memory; try fewer --threads") from error


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="partloop")
@click.pass_context
def main(context: click.Context) -> None:
    """From a keyword to an object detector."""
    context.with_resource(limit_process(None))
    log = logging.getLogger("partloop")
    log.handlers = [_Messages()]
    log.setLevel(logging.INFO)
