import numpy as np
import pytest
from PIL import Image

from partloop.backbone import embeddings, open_backbone
from partloop.photos import find_photos
from tiny_backbone import write_tiny_backbone


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """`folder.embed()` gives the vectors by file name, and `folder.opened` lists the photos that it read."""

    class Folder:
        root, opened, stop_at = tmp_path / "photos", [], None
        backbone = open_backbone(write_tiny_backbone(tmp_path / "tiny.onnx"), threads=1)

        def embed(self):
            self.opened.clear()
            paths = find_photos(self.root)
            found = embeddings.embed_photos(self.backbone, paths, self.root, tmp_path / "kept")
            return dict(
                zip(
                    (paths[at].name for at in found.readable), found.vectors[found.rows].tolist(), strict=True
                )
            )

        def read(self, path, **options):
            if len(self.opened) == self.stop_at:
                raise KeyboardInterrupt
            self.opened.append(path.name)
            return read_photo(path, **options)

    folder, read_photo = Folder(), embeddings.read_photo
    monkeypatch.setattr(embeddings, "read_photo", folder.read)
    folder.root.mkdir()
    for number, colour in enumerate(np.random.default_rng(0).integers(0, 255, (6, 3)).tolist()):
        Image.new("RGB", (40, 30), tuple(colour)).save(folder.root / f"{number}.png")
    return folder


def test_an_interrupted_pass_resumes(folder):
    folder.stop_at = 4
    with pytest.raises(KeyboardInterrupt):
        folder.embed()
    folder.stop_at = None
    assert len(folder.embed()) == 6
    assert folder.opened == ["4.png", "5.png"]


def test_a_damaged_or_half_written_record_is_computed_again(folder, tmp_path):
    expected = folder.embed()
    (file,) = (tmp_path / "kept").iterdir()
    content = file.read_bytes()
    file.write_bytes(content[:30] + bytes(10) + content[40:-5])
    assert folder.embed() == expected
    assert folder.opened == ["0.png", "5.png"]


def test_only_new_and_changed_photos_are_read_even_after_a_move(folder, tmp_path, caplog):
    before = folder.embed()
    folder.root = folder.root.rename(tmp_path / "moved")
    Image.new("RGB", (90, 90), "white").save(folder.root / "1.png")
    (folder.root / "2.png").unlink()
    (folder.root / "broken.png").write_text("not a photo")
    (folder.root / "link.png").symlink_to("nowhere")
    after = folder.embed()
    assert folder.opened == ["1.png", "broken.png"]
    assert {name for name in before | after if before.get(name) != after.get(name)} == {"1.png", "2.png"}
    assert "broken.png" in caplog.text
