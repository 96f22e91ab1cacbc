# Needs Python 3.11 or later and a C++17 compiler. Everything else goes into .venv and build.

PYTHON ?= python3
# The folder that `make demo` fills.
DEMO ?= demo
# Where `make install-cpp` puts the C++ library.
PREFIX ?= build/installed
# ON makes the compiler's warnings errors. The build remembers it until it is set to OFF.
WERROR ?=

BUILD := build/dev
export PATH := $(CURDIR)/.venv/bin:$(PATH)
PIP := .venv/bin/pip --disable-pip-version-check install --quiet
CPP := $(shell find bindings cpp examples -name '*.[ch]pp')
# A folder's time changes when a file is added to it or removed.
SOURCES := CMakeLists.txt NOTICE $(shell find bindings cpp) \
	$(shell find python -type d ! -name __pycache__)

.PHONY: demo docs test test-cpp fuzz lint format build install-cpp clean
.DELETE_ON_ERROR:

demo: build
	.venv/bin/partloop demo $(DEMO)

test: build .venv/test.txt
	.venv/bin/pytest --numprocesses auto --maxprocesses 8 --dist worksteal -rfEs $(ARGS)

docs: build
	.venv/bin/python .ci/reference.py

test-cpp: build
	.venv/bin/cmake --build $(BUILD)
	.venv/bin/ctest --test-dir $(BUILD)/cpp --output-on-failure --no-tests=error

# The C++ tests again, on a second build of the library with AddressSanitizer and UBSan.
fuzz: .venv/base.txt
	.venv/bin/cmake -S cpp -B build/sanitized -G Ninja -DPARTLOOP_TESTS=ON -DPARTLOOP_SANITIZE=ON \
		-DCMAKE_PREFIX_PATH="$$(.venv/bin/cmeel cmake)"
	.venv/bin/cmake --build build/sanitized
	.venv/bin/ctest --test-dir build/sanitized --output-on-failure --no-tests=error --parallel 2

lint: .venv/base.txt .venv/lint.txt
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	@echo clang-format; .venv/bin/clang-format --dry-run --Werror $(CPP)
	PYTHONPATH=python .venv/bin/lint-imports --no-logo
	.venv/bin/mypy

format: .venv/lint.txt
	.venv/bin/ruff check --fix-only .
	.venv/bin/ruff format .
	@.venv/bin/clang-format -i $(CPP)

build: $(BUILD)/installed

install-cpp: build
	.venv/bin/cmake --install $(BUILD) --component library --prefix $(PREFIX)

clean:
	rm -rf .venv build dist wheelhouse

$(BUILD)/installed: .venv/base.txt $(SOURCES)
	@echo "Compiling what has changed; the first time takes a few minutes"
	@.venv/bin/python -m compileall -q python  # As pip does for a wheel; it shortens start-up.
	@touch .venv/build-started
	$(PIP) --no-build-isolation --no-deps --editable . -C build-dir=$(BUILD) \
		-C build.targets=partloop_modules -C cmake.define.PARTLOOP_TESTS=ON \
		$(WERROR:%=-C cmake.define.PARTLOOP_WERROR=%)
	@mv .venv/build-started $@

# Installs one of pyproject.toml's extras; `base` is what building and running need.
.PRECIOUS: .venv/bin/pip
.venv/%.txt: pyproject.toml | .venv/bin/pip
	.venv/bin/python .ci/requirements.py $* > $@.new
	$(PIP) --requirement $@.new
	@mv $@.new $@

.venv/bin/pip:
	$(PYTHON) -m venv .venv
