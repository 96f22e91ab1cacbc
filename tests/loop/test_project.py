"""Opening a project."""

import pytest


@pytest.mark.parametrize(
    ("path", "cause"),
    [
        ("lunch/partloop.toml", "lunch/partloop.toml is a file in a project; name the project: lunch"),
        ("lunch/photos", "lunch/photos is a folder in a project; name the project: lunch"),
        ("lunhc", "there is no folder lunhc; did you mean lunch?"),
        ("far/away", "there is no folder far/away"),
        ("notes.txt", "notes.txt is a file; name a project's folder"),
        ("bare", "bare has a project's answers, but its partloop.toml is missing; put that file back"),
        ("empty", "empty has no partloop.toml; start a project with `partloop init`"),
    ],
)
def test_a_wrong_path_is_told_its_own_cause(new_project, cli, tmp_path, monkeypatch, path, cause):
    new_project("lunch").photo_folder.mkdir(exist_ok=True)
    (new_project("bare").folder / "partloop.toml").unlink()
    (tmp_path / "notes.txt").touch()
    (tmp_path / "empty").mkdir()
    monkeypatch.chdir(tmp_path)
    assert cli("status", path).stderr == f"Error: {cause}\n"
