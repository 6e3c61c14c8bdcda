"""This package loads ARC tasks, scores grids and submissions, and computes the statistics of those scores."""

from arc.errors import InputError
from arc.grid import Grid
from arc.scores import cells_right
from arc.sources import load_tasks
from arc.task import Pair, Puzzle, Task
from arc.views import View

__all__ = ["Grid", "InputError", "Pair", "Puzzle", "Task", "View", "cells_right", "load_tasks"]
