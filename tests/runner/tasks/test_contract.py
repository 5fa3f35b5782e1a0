import pytest

from objectwise.runner.tasks.base import Task


def test_a_task_that_owes_a_method_cannot_be_made():
    class Unfinished(Task):
        pass

    with pytest.raises(TypeError, match="predict"):
        Unfinished()
