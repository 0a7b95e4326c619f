# Each command sets up what it needs in .venv. ARGS is passed on: make bench ARGS=x25519

PYTHON ?= python3
VENV ?= .venv
# What to install: this folder, or a wheel.
PACKAGE ?= --editable .
# What `make wheel` compiles ahead of time: every primitive, or one module's file.
PRIMITIVES ?= ctpy/primitives
DIST ?= dist

.PHONY: demo notebook test bench lint wheel clean
.DELETE_ON_ERROR:

demo: $(VENV)/demo.installed
	$(VENV)/bin/python examples/demo.py $(ARGS)

notebook: $(VENV)/notebook.installed
	$(VENV)/bin/python -m jupyterlab notebooks $(ARGS)

test: $(VENV)/test.installed
	$(VENV)/bin/python -m pytest --numprocesses=auto --dist=worksteal $(ARGS)

bench: $(VENV)/bench.installed
	$(VENV)/bin/python -m benches $(ARGS)

lint: $(VENV)/test.installed $(VENV)/lint.installed
	$(VENV)/bin/ruff check
	$(VENV)/bin/ruff format --check
	$(VENV)/bin/mypy
	$(VENV)/bin/lint-imports

# From a copy, since builds left in the checkout would be run in place of the compiler's.
wheel: $(VENV)/wheel.installed
	rm -rf build/wheel && mkdir -p build/wheel
	cp -r ctpy runtime LICENSE README.md pyproject.toml setup.py build/wheel
	cd build/wheel && "$(abspath $(VENV))/bin/python" -m ctpy build $(PRIMITIVES) $(ARGS)
	$(VENV)/bin/python -m pip wheel --quiet --no-deps --wheel-dir $(DIST) ./build/wheel ./build/wheel/runtime

clean:
	rm -rf $(VENV) build dist ctpy.egg-info

$(VENV)/wheel.installed: pyproject.toml setup.py | $(VENV)/bin/pip
	$(VENV)/bin/python -m pip install --quiet $(PACKAGE)
	touch $@

# The packages that tests/published compiles.
$(VENV)/test.installed: $(VENV)/published.installed
$(VENV)/published.installed: tests/published/requirements.txt | $(VENV)/bin/pip
	$(VENV)/bin/python -m pip install --quiet --no-deps --requirement $<
	touch $@

$(VENV)/%.installed: pyproject.toml setup.py | $(VENV)/bin/pip
	$(VENV)/bin/python -m pip install --quiet $(PACKAGE)'[$*]'
	touch $@

# Debian's python3 comes without ensurepip; any other pip can stand in for it.
$(VENV)/bin/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "ctpy needs Python 3.11 or later")'
	$(PYTHON) -m venv --without-pip $(VENV)
	@$(VENV)/bin/python -m ensurepip --default-pip >/dev/null 2>&1 \
	  || $(PYTHON) -m pip --python $(VENV)/bin/python install --quiet pip \
	  || { echo "$(PYTHON) has neither ensurepip nor pip: install python3-venv" >&2; exit 1; }
