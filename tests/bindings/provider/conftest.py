"""Registers the provider with the ONNX Runtime that Python finds, and keeps the user's cache out of it."""

import os

import onnxruntime
import pytest

import mxflow


@pytest.fixture(scope="session", autouse=True)
def registered():
    os.environ["MXFLOW_CACHE"] = "off"
    onnxruntime.register_execution_provider_library("mxflow", mxflow.provider_library())
