import json
import shutil
from dataclasses import asdict, replace

import pytest
from click.testing import CliRunner
from PIL import Image

import partloop
from partloop.cli import main
from partloop.data.labels import Labels


def run(*arguments, status=0):
    result = CliRunner().invoke(main, [str(argument) for argument in arguments], catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def lines(result):
    return [json.loads(line) for line in result.stdout.splitlines()]


def test_train_again_in_the_same_folder_reflects_new_labels(
    drawn, labels, trainer, features, tmp_path, monkeypatch
):
    monkeypatch.setenv("PARTLOOP_CACHE", str(tmp_path / "cache"))
    monkeypatch.chdir(tmp_path)
    backbone = [] if features == "hog" else ["--backbone", trainer(features).backbone.name]
    for dish in ("pizza", "burger"):
        photos = [
            replace(photo, annotations=[replace(item, category="dish") for item in photo.objects(dish)])
            for photo in labels.photos[::2]
        ]
        (tmp_path / "labels.json").unlink(missing_ok=True)
        partloop.write_labels(Labels(["dish"], photos), tmp_path / "labels.json", "coco")
        run(
            "train",
            "labels.json",
            "-o",
            "m",
            "--features",
            features,
            "--images",
            drawn,
            "--threads",
            1,
            *backbone,
        )
        best = {
            keyword: sum(
                line["detections"][0]["score"]
                for line in lines(run("detect", "m", drawn / "test" / keyword, "--json", "--top", 1))
            )
            for keyword in ("pizza", "burger")
        }
        assert max(best, key=best.get) == dish


def test_train_refuses_early_and_writes_nothing(drawn, tmp_path):
    source, hog = drawn / "search.json", ("--features", "hog")
    assert (
        "ramen" in run("train", source, "-o", tmp_path / "m", *hog, "--categories", "ramen", status=1).stderr
    )
    assert "overwrite" in run("train", source, "-o", source, *hog, status=1).stderr
    assert list(tmp_path.iterdir()) == []


def test_detect_prints_a_line_a_photo_as_the_library_finds(hog_model, hog_file, drawn):
    printed = lines(run("detect", hog_file, drawn / "test" / "pizza", "--json"))
    assert [line["image"] for line in printed] == sorted(map(str, (drawn / "test" / "pizza").iterdir()))
    assert any(line["detections"] for line in printed)
    for line in printed:
        expected = hog_model.detect(line["image"])
        assert (line["width"], line["height"]) == (200, 150)
        assert [each["label"] for each in line["detections"]] == expected.labels
        for each, score, box in zip(line["detections"], expected.scores, expected.boxes, strict=True):
            assert [each["score"], *each["box"]] == pytest.approx([score, *box], abs=1e-3)


def test_top_and_threshold(hog_file, unseen):
    detect = ("detect", hog_file, unseen.photos[0].path)
    assert len(lines(run(*detect, "--json", "--top", 3, "--exact"))[0]["detections"]) == 6
    assert "nothing found" in run(*detect, "--threshold", 50).stdout
    assert "not both" in run(*detect, "--top", 1, "--threshold", 0, status=2).stderr


def test_a_broken_photo_does_not_stop_a_batch(hog_file, unseen, tmp_path):
    folder = tmp_path / "photos"
    folder.mkdir()
    (folder / "a.jpg").write_bytes(unseen.photos[0].path.read_bytes()[:1500])
    (folder / ".DS_Store").write_bytes(b"\0")
    shutil.copy(unseen.photos[0].path, folder / "b.JPG")
    result = run("detect", hog_file, folder, "--json", "--draw", tmp_path / "out", status=1)
    assert [line["image"] for line in lines(result)] == [str(folder / "b.JPG")]
    assert "a.jpg" in result.stderr
    assert [path.name for path in (tmp_path / "out").iterdir()] == ["b.jpg"]


def test_pictures_of_namesakes_are_all_kept_and_spare_the_photos(hog_file, drawn, tmp_path):
    photos = [drawn / "test" / dish / "000.jpg" for dish in ("pizza", "burger")]
    run("detect", hog_file, *photos, "--draw", tmp_path / "out")
    assert len(list((tmp_path / "out").iterdir())) == 2
    assert "overwrite" in run("detect", hog_file, photos[0], "--draw", photos[0].parent, status=1).stderr


def test_boxes_are_in_the_upright_photo(hog_model, hog_file, pizza, tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(pizza).rotate(90, expand=True).save(tmp_path / "turned.jpg", exif=exif, quality=98)
    (line,) = lines(run("detect", hog_file, tmp_path / "turned.jpg", "--json", "--top", 1))
    assert (line["width"], line["height"]) == (200, 150)
    assert line["detections"][0]["box"] == pytest.approx(hog_model.detect(pizza, top=1).boxes[0], abs=8)


def test_evaluate_prints_the_librarys_scores(hog_model, hog_file, drawn, unseen):
    expected = partloop.evaluate(hog_model, unseen)
    (printed,) = lines(run("evaluate", hog_file, drawn / "test.json", "--json"))
    assert set(printed["mean"]) == {"ap", "ap50", "ap75", "precision", "recall", "f", "paper"}
    assert printed["mean"] == asdict(expected.mean)
    assert printed["categories"] == {name: asdict(scores) for name, scores in expected.categories.items()}
    assert (
        f"{expected.mean.ap50:.3f}" in run("evaluate", hog_file, drawn / "test.json").stdout.splitlines()[-1]
    )


def test_a_file_that_is_no_model_gets_a_plain_error(drawn):
    for command in ("detect", "evaluate"):
        assert (
            "not a partloop model" in run(command, drawn / "test.json", drawn / "test.json", status=1).stderr
        )


def test_labels_that_are_lost_with_their_photo_show_in_the_exit_status(hog_file, labels, tmp_path):
    folder = tmp_path / "yolo"
    few = [photo for photo in labels.photos if photo.objects("pizza")][:6]
    partloop.write_labels(replace(labels, photos=few), folder, "yolo")
    (folder / "labels" / "gone.txt").write_text("0 0.5 0.5 0.2 0.2\n")
    assert "gone" in run("evaluate", hog_file, folder, status=1).stderr
    options = ("--features", "hog", "--categories", "pizza")
    assert "gone" in run("train", folder, "-o", tmp_path / "model", *options, status=1).stderr
    assert (tmp_path / "model").exists()


def test_coco_results_do_not_overwrite_the_labels(hog_file, drawn, tmp_path):
    truth = shutil.copy(drawn / "test.json", tmp_path)
    refusal = run("detect", hog_file, drawn / "test", "--coco", truth, "--ids", truth, status=1)
    assert "overwrite" in refusal.stderr


def test_coco_results_do_not_overwrite_the_model(hog_file, drawn):
    assert "is an input" in run("detect", hog_file, drawn / "test", "--coco", hog_file, status=1).stderr


def test_the_text_says_which_number_is_which(hog_model, hog_file, unseen):
    best = next(iter(hog_model.detect(unseen.photos[0].path, top=1)))
    printed = run("detect", hog_file, unseen.photos[0].path, "--top", 1).stdout
    assert f"{best.label}: probability {best.probability:.0%}, score {best.score:.2f}, at " in printed
    assert "margin near 0" in " ".join(run("detect", "--help").stdout.split())


def test_a_projects_folder_serves_as_the_model(hog_file, drawn, tmp_path):
    run("init", tmp_path / "p", "--categories", "pizza", "--features", "hog", "--source", f"folder:{drawn}")
    for command, subject in (("detect", drawn / "test/pizza/000.jpg"), ("evaluate", drawn / "test.json")):
        assert "partloop run" in run(command, tmp_path / "p", subject, status=1).stderr
        model = shutil.copy(hog_file, tmp_path / "p/model.partloop")
        assert run(command, tmp_path / "p", subject).stdout == run(command, hog_file, subject).stdout
        model.unlink()


@pytest.mark.parametrize("option", [("--backbone", "x.onnx"), ("--device", "cuda"), ("--patches", 256)])
def test_hog_refuses_the_backbones_options(drawn, tmp_path, option):
    refusal = run(
        "train", drawn / "search.json", "-o", tmp_path / "m", "--features", "hog", *option, status=2
    )
    assert f"takes no {option[0]}" in refusal.stderr
