import os
import pty
import subprocess
import sys

from click.testing import CliRunner

from partloop.cli import main
from partloop.loop.project import Project
from partloop.loop.run import Run
from sources.stand_ins import KEY, SECRET


def test_a_project_gathers_from_a_service_across_restarts(server, tmp_path):
    folder = tmp_path / "lunch"
    options = f"--categories ramen,gyudon --source {server.service} --features hog --first 4 --candidates 4"
    assert CliRunner().invoke(main, ["init", str(folder), *options.split()]).exit_code == 0
    settings = folder / "partloop.toml"
    terms = '[about.ramen]\nterms = ["ramen", "ラーメン"]\n'
    settings.write_text(f'endpoint = "{server.endpoint}"\n{settings.read_text("utf-8")}\n{terms}', "utf-8")
    for index, term in enumerate(["ramen", "ラーメン", "gyudon"]):
        server.add(term, range(index * 10, index * 10 + 10))

    for number in (1, 1, 2):
        with Project(folder) as project:
            Run(project, None, print)._photos.collect(number)
            authors = {photo.credit.author for photo in project.store.photos().values()}

    assert authors == {f"Cook & {id}" for id in (*range(4), *range(10, 14), *range(20, 28))}
    assert len(server.calls_to("/photo")) == 16
    stored = b"".join(path.read_bytes() for path in folder.rglob("*") if path.is_file())
    assert KEY.encode() not in stored and SECRET.encode() not in stored


def test_in_a_terminal_init_asks_until_it_has_a_contact(tmp_path):
    keyboard, terminal = pty.openpty()
    os.write(keyboard, b"me\nowner@example.org\n")
    command = [
        sys.executable,
        "-m",
        "partloop",
        "init",
        tmp_path / "lunch",
        "--categories",
        "ramen",
        "--features",
        "hog",
    ]
    result = subprocess.run(command, stdin=terminal, stdout=terminal, stderr=subprocess.PIPE, timeout=120)
    os.close(keyboard)
    os.close(terminal)
    assert b"not 'me'" in result.stderr
    assert 'contact = "owner@example.org"' in (tmp_path / "lunch" / "partloop.toml").read_text()
