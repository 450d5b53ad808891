from pathlib import Path

import pytest

SHARED = Path(__file__).resolve().parents[2] / "shared"


@pytest.fixture(scope="session", autouse=True)
def user_directories(tmp_path_factory):
    """Keep the records of trust and the downloads of all tests out of the real home directory."""
    directory = tmp_path_factory.mktemp("user")
    with pytest.MonkeyPatch.context() as patch:
        for name in ("XDG_STATE_HOME", "WIN_PD_OVERRIDE_LOCAL_APPDATA", "DECIBAN_CACHE"):
            patch.setenv(name, str(directory))
        yield


@pytest.fixture(scope="session")
def shared():
    """The folder of public data and reference fits, which is not part of the repository."""
    if not (SHARED / "reference").is_dir():
        pytest.skip("needs the public data and reference fits in ../shared")
    return SHARED
