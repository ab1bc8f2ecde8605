import hashlib
import random
import stat
from pathlib import PurePosixPath

from tidegate.local.watch.forecast import FOLDER, Bake
from tidegate.local.watch.trees import Entry, SiteReader

CONTENT = "srv/site/wp-content"


def tree(files, folders=True):
    found = {
        name: Entry(stat.S_IFREG | 0o644, hashlib.sha256(text.encode()).hexdigest())
        for name, text in files.items()
    }
    return found | {
        str(each): FOLDER for name in files for each in PurePosixPath(name).parents[:-1] if folders
    }


def forecast(before, image, after):
    checksums = {name: entry.content for name, entry in tree(before, folders=False).items()}
    foretold, unplaced = Bake(checksums, tree(image)).forecast(tree(after, folders=False))
    return {name: entry for name, entry in foretold.items() if entry != FOLDER}, unplaced


def test_it_foretells_a_recipe_that_moves_folders_even_where_files_are_alike():
    chance = random.Random(3)
    moves = {"site/themes": f"{CONTENT}/themes", "site/public": "srv/site", "site/jobs": "srv/code/jobs"}

    def bake(site):
        image = {f"{CONTENT}/index.php": "silence", "srv/venv/a/__init__.py": ""}
        for name, text in site.items():
            top = "/".join(name.split("/")[:2])
            image[name.replace(top, moves[top], 1)] = text
        return image

    def any_files():
        folders, names = ("themes", "themes/a", "themes/b/c", "jobs", "jobs/a"), ("index.php", "__init__.py")
        return {
            f"site/{chance.choice(folders)}/{chance.choice(names)}": chance.choice(["", "1", "2"])
            for _ in range(6)
        }

    fixed = {f"{top}/fixed": top for top in moves}
    for _ in range(300):
        before, after = fixed | any_files(), fixed | any_files() | {"site/public/new/a.txt": "a"}
        assert forecast(before, bake(before), after) == (tree(bake(after), folders=False), [])


def test_the_copies_that_a_build_made_change_too():
    paths = ("srv/site/blog/static/a.css", "srv/site/static/a.css", "srv/site/static/a.55e7cb.css")
    name = "site/blog/static/a.css"
    image, _ = forecast({name: "red"}, dict.fromkeys(paths, "red"), {name: "blue"})
    assert image == tree(dict.fromkeys(paths, "blue"), folders=False)


def test_the_first_file_of_a_folder_lands_beside_the_folders_siblings():
    site = {"site/themes/a/style.css": "a", "site/job.php": "job"}
    image = {
        f"{CONTENT}/themes/a/style.css": "a",
        f"{CONTENT}/mu-plugins/ours.php": "",
        "srv/code/job.php": "job",
    }
    foretold, _ = forecast(
        site, image, site | {"site/mu-plugins/new.php": "new", "site/lib/a.php": "private"}
    )
    assert foretold.keys() - image.keys() == {f"{CONTENT}/mu-plugins/new.php", "srv/code/lib/a.php"}


def test_what_the_recipe_rewrites_or_replaces_waits_for_the_bake():
    site = {"site/index.php": "home", "site/.htaccess": "php_value a 1"}
    image = {"srv/site/index.php": "home", "srv/site/.htaccess": "rewritten", "srv/site/db.php": "ours"}
    changes = {"site/.htaccess": "php_value a 2", "site/db.php": "theirs"}
    assert forecast(site, image, site | changes) == (tree(image, folders=False), list(changes))


def test_reading_only_what_changed_gives_the_same_as_reading_everything(tmp_path):
    (tmp_path / "a").mkdir()
    for name in ("a/one", "ab", "gone"):
        (tmp_path / name).write_text(name)
    reader = SiteReader(tmp_path)
    reader.read()
    (tmp_path / "a").rename(tmp_path / "b")
    (tmp_path / "gone").unlink()
    (tmp_path / ".#ab").symlink_to("emacs@host")
    (tmp_path / ".git").mkdir()
    for name in (".env", ".git/HEAD", ".ab.swp"):
        (tmp_path / name).write_text("left out")
    found = reader.read(
        [tmp_path / name for name in ("a", "b", "gone", ".env", ".git/HEAD", ".#ab", ".ab.swp")]
    )
    assert found == SiteReader(tmp_path).read()
    assert found.keys() == {"site/ab", "site/b/one"}
