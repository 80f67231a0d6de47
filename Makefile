PYTHON ?= python3
LOCK ?= requirements.lock
BIN := .venv/bin
CYTHON := $(shell find serdes -name '*.pyx' -o -name '*.pxd' -o -name '*.pxi')
STUBBED := $(subst /,.,$(patsubst %.pyi,wiretag.%,$(shell find serdes -name '*.pyi')))
FUZZ_SECONDS ?= 1200
FUZZ_TARGETS ?= avro avro_arrow thrift protobuf protobuf_arrow json msgpack prefix

.PHONY: demo test test-quick coverage lint bench fuzz lock

demo: .venv/built
	$(BIN)/wiretag rehearse

test: .venv/dev .venv/built
	$(BIN)/pytest $(ARGS)

# Many tests start an interpreter, which would compile every import again without bytecode.
test-quick: .venv/dev .venv/built
	PYTHONDONTWRITEBYTECODE= $(BIN)/pytest --no-services --numprocesses auto --dist worksteal $(ARGS)

coverage:
	$(MAKE) test-quick ARGS="--cov --cov-report=term --cov-report=html $(ARGS)"

lint: .venv/dev .venv/built
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/python tests/check_imports.py
	$(BIN)/mypy
	@echo stubtest
	@$(BIN)/stubtest --concise --ignore-missing-stub --ignore-disjoint-bases \
		--allowlist tests/stubtest_allowlist.txt $(STUBBED)

bench: .venv/dev .venv/built
	$(BIN)/python -m benchmarks $(ARGS)

fuzz: .venv/dev .venv/built
	$(BIN)/pip install --quiet atheris
	tests/fuzz/run $(FUZZ_SECONDS) $(FUZZ_TARGETS)

# Needs uv. The second file has each dependency at the floor that pyproject.toml gives it.
COMPILE := uv pip compile --quiet --python-version 3.11 --no-header --no-annotate \
	--all-extras --group dev pyproject.toml
lock:
	$(COMPILE) --universal --output-file requirements.lock
	sed -n '/^dependencies/,/^all = /p' pyproject.toml | grep -oE '"[^"]+>=[0-9.]+' \
		| sed -E 's/"|\[.*\]//g; s/>=/==/' \
		| $(COMPILE) --constraint - --output-file requirements.lowest.lock

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml $(LOCK) | $(BIN)/python
	$(BIN)/pip install --quiet --constraint $(LOCK) Cython setuptools
	WIRETAG_SKIP_COMPILING=1 \
		$(BIN)/pip install --quiet --constraint $(LOCK) --no-build-isolation --editable .
	touch $@

# Compiles what changed, or everything if setup.py did. With WHEEL=FILE, takes that wheel's modules.
# Old modules go first, since one that has lost its .pyx would hide a .py of the same name.
.venv/built: setup.py $(CYTHON) $(WHEEL) | .venv/installed
	find serdes -name '*.so' -delete
ifdef WHEEL
	$(BIN)/python -m zipfile --extract $(WHEEL) build/wheel
	cd build/wheel/wiretag && find serdes -name '*.so' | tar -cf - -T - | tar -xf - -C "$(CURDIR)"
	rm -r build/wheel
else
	$(BIN)/python setup.py --quiet build_ext --inplace $(if $(filter setup.py,$?),--force)
endif
	touch $@

.venv/dev: $(LOCK) | $(BIN)/python
	$(BIN)/pip install --quiet --requirement $(LOCK)
	touch $@
