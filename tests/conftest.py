import pytest

from support.harness import Viva, make_repository
from vivad.model.home import Home

Viva.may_fork = True


@pytest.fixture
def stopped(tmp_path):
    """A home whose daemon has not been started."""
    viva = Viva(tmp_path)
    yield viva
    viva.close()


@pytest.fixture
def viva(stopped):
    """A running daemon with `dev`, a developer on the shell worker. It must log no error."""
    stopped.start().member("dev")
    yield stopped
    assert not stopped.errors()


@pytest.fixture
def repo(tmp_path):
    return make_repository(tmp_path / "my 项目")


@pytest.fixture(autouse=True, scope="session")
def own_home(tmp_path_factory):
    """Viva's code that a test calls directly keeps its git objects in a home, which must not be the developer's."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("vivad.git.own_objects.current_home", lambda: Home(tmp_path_factory.getbasetemp() / "own-home"))
        yield
