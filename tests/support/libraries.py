"""Imports the neural-network libraries, which may not work with the installed jax."""

import importlib

import pytest


def library(name):
    try:
        return importlib.import_module(name)
    except (ImportError, AttributeError, TypeError) as error:
        pytest.skip(f"{name} does not import with this jax: {error}")
