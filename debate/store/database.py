"""Opens a store's SQLite file in the current format. Only a command that writes ever changes the file."""

import shutil
import sqlite3
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from arc import InputError
from debate.store import migrations

FILENAME = "store.sqlite"
OWNERS = "owners"
ZIP_SIGNATURE, SQLITE_SIGNATURE = b"PK\x03\x04", b"SQLite format 3"
MAX_BUNDLE_BYTES = 4 * 2**30
READ_ONLY_FAULTS = (sqlite3.SQLITE_READONLY, sqlite3.SQLITE_CANTOPEN)


def open_to_write(folder: Path) -> sqlite3.Connection:
    """Opens a store for writing. It creates the store if there is none, and migrates an older one in place."""
    path = folder / FILENAME
    folder.mkdir(parents=True, exist_ok=True)
    with as_input_error(path):
        db = connect(path)
        with closed_on_failure(db):
            if migrations.format_of(db) != migrations.FORMAT:
                with FileLock(folder / "store.lock"):
                    bring_up_to_date(db, path)
            db.execute("PRAGMA synchronous = NORMAL")
        return db


def bring_up_to_date(db: sqlite3.Connection, path: Path) -> None:
    if migrations.format_of(db) == 0 and not db.execute("SELECT name FROM sqlite_master").fetchone():
        migrations.create(db)
    elif is_older(db, path):
        if any(map(is_held, (path.parent / OWNERS).glob("*"))):
            raise InputError(f"an older arc-debate is still running on {path}; let it end, and run this again")
        upgrade(db, path)


def open_to_read(folder: Path) -> sqlite3.Connection:
    """Opens a store without changing its file, which may be on a read-only disk.

    An older store is migrated in a temporary copy.
    """
    path = folder / FILENAME
    require_store(folder)
    with as_input_error(path):
        db = connect_without_writing(path)
        with closed_on_failure(db):
            if is_older(db, path):
                db = temporary_copy(db)
                upgrade(db, path)
            db.execute("PRAGMA query_only = ON")
        return db


def open_bundle(path: Path) -> sqlite3.Connection:
    """Opens a temporary copy of a bundle for reading.

    A bundle is someone else's file, so only its data is kept. Its triggers and views are dropped, and so is anything
    that names a file or an API key.
    """
    with as_input_error(path, "is damaged, or is no bundle"):
        with unpacked(path) as file:
            db = temporary_copy(connect(f"{file.resolve().as_uri()}?immutable=1", uri=True))
        with closed_on_failure(db):
            db.execute("PRAGMA trusted_schema = OFF")
            migrations.name_conflict_targets(db)
            for kind, name in db.execute("SELECT type, name FROM sqlite_master WHERE type != 'index'").fetchall():
                if kind != "table":
                    quoted = name.replace('"', '""')
                    db.execute(f'DROP {"VIEW" if kind == "view" else "TRIGGER"} IF EXISTS "{quoted}"')
            if is_older(db, path):
                upgrade(db, path)
            if damage := structural_damage(db):
                raise sqlite3.DatabaseError(damage)
            for table in ("summaries", "ledger", "spending", "batches", "batch_lines", "programs", "removed_runs"):
                db.execute(f"DELETE FROM {table}")
            db.execute("UPDATE runs SET body = json_remove(body, '$.access')")
            db.execute("PRAGMA query_only = ON")
        return db


@contextmanager
def unpacked(bundle: Path) -> Iterator[Path]:
    """Yields the path of the bundle's SQLite file. A bundle that is no zip is that file itself."""
    if not signature_of(bundle).startswith(ZIP_SIGNATURE):
        yield bundle
        return
    with tempfile.TemporaryDirectory() as scratch:
        try:
            with zipfile.ZipFile(bundle) as archive:
                member = archive.getinfo(FILENAME)
                # zipfile reads no more than the declared size, but only deflate does that in bounded memory.
                if member.file_size > MAX_BUNDLE_BYTES:
                    raise InputError(f"{bundle} would unpack to {past_the_limit(member.file_size)}")
                if member.compress_type not in (zipfile.ZIP_DEFLATED, zipfile.ZIP_STORED):
                    raise zipfile.BadZipFile("it is compressed by another method than deflate")
                archive.extract(member, scratch)
        except InputError:
            raise
        except (zipfile.BadZipFile, zlib.error, EOFError, KeyError, RuntimeError, ValueError) as error:
            raise sqlite3.DatabaseError(str(error)) from None
        yield Path(scratch, FILENAME)


def signature_of(file: Path) -> bytes:
    with file.open("rb") as opened:
        return opened.read(len(SQLITE_SIGNATURE))


def past_the_limit(size: int) -> str:
    return f"{size / 2**30:,.1f} GiB, and a bundle holds at most {MAX_BUNDLE_BYTES / 2**30:g} GiB"


def structural_damage(db: sqlite3.Connection) -> str | None:
    """Says what is wrong with the pages or the tables of a store in the current format, if anything is."""
    [finding] = db.execute("PRAGMA integrity_check(1)").fetchone()
    if finding != "ok":
        return str(finding).splitlines()[-1]
    columns = "SELECT name FROM pragma_table_info(?)"
    with closing(connect(":memory:")) as sound:
        migrations.create(sound)
        for table in sound.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall():
            if db.execute(columns, table).fetchall() != sound.execute(columns, table).fetchall():
                return f"its table {table[0]} is missing or has other columns"
    return None


def require_store(folder: Path) -> None:
    if not (folder.is_file() or (folder / FILENAME).exists()):
        raise InputError(f"{folder} holds no runs; is --out the right folder?")


def connect_without_writing(path: Path) -> sqlite3.Connection:
    """Connects to a store's file, even if it is in a folder where SQLite cannot write."""
    db = connect(path)
    try:
        with closed_on_failure(db):
            migrations.format_of(db)
        return db
    except sqlite3.OperationalError as error:
        # Even to read, SQLite makes an index of its write-ahead log beside the file.
        if error.sqlite_errorcode & 0xFF not in READ_ONLY_FAULTS:
            raise
    log = path.with_name(f"{FILENAME}-wal")
    if not log.exists():
        return connect(f"{path.resolve().as_uri()}?immutable=1", uri=True)
    with tempfile.TemporaryDirectory() as writable:  # A killed run's last replies are still in the log.
        for file in (path, log):
            shutil.copyfile(file, Path(writable, file.name))
        return temporary_copy(connect(Path(writable, FILENAME)))


def connect(path: Path | str, uri: bool = False) -> sqlite3.Connection:
    return sqlite3.connect(path, timeout=60, isolation_level=None, uri=uri)


def temporary_copy(db: sqlite3.Connection) -> sqlite3.Connection:
    """Copies a database and closes the original. SQLite deletes the copy when the copy is closed."""
    with closing(db):
        copy = connect("")
        db.backup(copy)
    return copy


def is_older(db: sqlite3.Connection, path: Path) -> bool:
    """Says whether a store needs to be migrated. It raises an error if the store is newer, or is not a store."""
    found = migrations.format_of(db)
    if found > migrations.FORMAT:
        raise InputError(f"{path} was written by a newer arc-debate; upgrade to open it")
    if found < 1:
        raise sqlite3.DatabaseError("it is empty, or another program's database")
    return found < migrations.FORMAT


def upgrade(db: sqlite3.Connection, path: Path) -> None:
    try:
        migrations.migrate(db)
    except (sqlite3.Error, ValueError, LookupError, TypeError) as error:  # The disk is full, or a row is damaged.
        raise InputError(
            f"{path} could not be brought to format {migrations.FORMAT}, and is unchanged "
            f"({type(error).__name__}: {error})"
        ) from None


def is_held(lock: Path) -> bool:
    """Says whether a living process holds a lock file. The system releases the lock as soon as that process dies."""
    with suppress(Timeout), FileLock(lock, timeout=0):
        return False
    return True


@contextmanager
def as_input_error(path: Path, verdict: str = "cannot be used as a store") -> Iterator[None]:
    """Turns an SQLite error into a one-line InputError that names the file."""
    try:
        yield
    except (sqlite3.Error, UnicodeError) as error:  # UnicodeError comes if SQLite's message quotes damaged bytes.
        raise InputError(f"{path} {verdict}: {' '.join(str(error).split()):.200}") from None


@contextmanager
def closed_on_failure(db: sqlite3.Connection) -> Iterator[None]:
    try:
        yield
    except BaseException:
        db.close()
        raise
