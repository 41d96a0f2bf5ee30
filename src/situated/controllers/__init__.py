"""The controllers that a study can name."""

from situated.controllers.base import Controller
from situated.controllers.linear import Linear
from situated.controllers.lti import Lti
from situated.controllers.onnx import Onnx
from situated.controllers.openpi import Openpi
from situated.controllers.pid import Pid
from situated.controllers.proportional import Proportional
from situated.controllers.python import Python
from situated.controllers.sb3 import Sb3
from situated.controllers.table import Table
from situated.controllers.torchscript import Torchscript
from situated.core.component import index_by_kind

CONTROLLERS: dict[str, type[Controller]] = index_by_kind(
    Table, Proportional, Pid, Lti, Linear, Python, Onnx, Torchscript, Sb3, Openpi
)
