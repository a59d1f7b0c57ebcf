"""Runs pytest on every rank of an MPI job. The first failure on any rank ends the job."""

import faulthandler
import os
import sys

import pytest
import simulator  # noqa: F401  (it must be loaded before Transom)
import transom
from mpi4py import MPI

faulthandler.enable(sys.__stderr__)


def pytest_sessionstart(session):
    if MPI.COMM_WORLD.rank != 0:
        plugins = session.config.pluginmanager
        plugins.get_plugin("terminalreporter")._tw._file = open(os.devnull, "w")


def pytest_runtest_logreport(report):
    if report.failed and MPI.COMM_WORLD.size > 1:
        text = f"\nFAILED on rank {MPI.COMM_WORLD.rank}: {report.nodeid}\n{report.longreprtext}\n"
        os.write(2, text.encode())
        MPI.COMM_WORLD.Abort(1)


@pytest.fixture(scope="session")
def area():
    with transom.WindowArea(MPI.COMM_WORLD, heap_bytes=1 << 16, timeout=60) as made:
        yield made


@pytest.fixture
def dma(area):
    engine = transom.Engine(area)
    yield engine
    engine.fence()
