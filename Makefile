# Needs g++, make, zlib's headers and Python 3.11 or later. All else goes into .venv and build/.

PYTHON ?= python3
JOBS ?= $(shell nproc)

VENV := $(CURDIR)/.venv
BIN := $(VENV)/bin
UV := $(BIN)/uv
BUILD := build/release
HEADERS := $(CURDIR)/build/headers
CPP_FILES = $(shell find benchmarks burnish cli examples python tests worker -name '*.cpp' -o -name '*.h')

export VIRTUAL_ENV := $(VENV)
export PATH := $(BIN):$(PATH)
export CMAKE_BUILD_PARALLEL_LEVEL := $(JOBS)
export UV_LINK_MODE := copy
export ORT_DISABLE_TELEMETRY := 1
export HF_HUB_DISABLE_TELEMETRY := 1
export DISABLE_SAFETENSORS_CONVERSION := 1
export NO_GCE_CHECK := true
export TPU_SKIP_MDS_QUERY := 1
# Without bytecode, each process that a test starts would compile its framework again.
unexport PYTHONDONTWRITEBYTECODE
export BURNISH_SHARED ?= $(abspath ../shared)
GPU_WHEEL := build/gpu-wheel/.installed
TRITON := build/triton-venv/.installed

.PHONY: dependencies installs build wheel isolated-wheel release-wheel docs demo test \
  release-check test-tools test-cpp test-arm test-python test-sanitized pytest pytest-main \
  pytest-tensorflow pytest-ray fuzz browser voice arm-tools lint style mypy tidy format bench \
  bench-page bench-kernels gpu-kit gpu-check clean
.NOTPARALLEL:
MAKEFLAGS += --no-print-directory

# $(call stages,TARGETS) makes them side by side. Each one's time is printed and kept.
stages = printf 'timed-%s\n' $(1) | xargs -P 0 -n 1 $(MAKE)
timed-%:
	@mkdir -p build; start=$$(date +%s); $(MAKE) $*; status=$$?; \
	  printf '%5d s  %s\n' $$(($$(date +%s) - start)) $* | tee -a build/stages.txt; exit $$status

dependencies: $(VENV)/.dependencies

# What only the tests need.
installs: browser voice arm-tools $(VENV)/.group-test $(VENV)/.frameworks $(GPU_WHEEL) $(TRITON)

BUILD_FLAGS := --quiet --no-build-isolation -C build-dir=$(BUILD) \
  -C cmake.define.BURNISH_HEADERS=$(HEADERS) -C cmake.define.BURNISH_TESTS=OFF

# An editable installation. Its build folder stays, and the C++ tests link the same library.
build: dependencies
	@echo "Building Burnish in $(BUILD); the first time takes some minutes."
	$(UV) pip install $(BUILD_FLAGS) --no-deps --reinstall --editable .

# From the same build folder, so only the first of the two compiles. This one does not lock .venv.
wheel: dependencies
	$(UV) build $(BUILD_FLAGS) --wheel --clear --out-dir build/wheel

# As pip builds it for a user, but each file on its own, which finds missing includes.
isolated-wheel: dependencies
	@rm -rf build/isolated-wheel
	env -u VIRTUAL_ENV PATH="$(subst $(BIN):,,$(PATH))" \
	  $(BIN)/python -m pip wheel --quiet --no-deps --wheel-dir build/isolated-wheel . \
	  -C cmake.define.CMAKE_UNITY_BUILD=OFF -C cmake.define.CMAKE_CXX_FLAGS_RELEASE=-DNDEBUG

# The wheel with its manylinux tag, in build/release-wheel. It needs this system's glibc or a later one.
release-wheel: wheel $(VENV)/.group-release
	@rm -rf build/release-wheel
	$(BIN)/auditwheel repair --strip --wheel-dir build/release-wheel build/wheel/*.whl

docs: $(VENV)/.group-lint
	$(BIN)/mkdocs build --strict --quiet

demo: build
	$(BIN)/burnish optimize hf:Xenova/all-MiniLM-L6-v2 --data examples/sentences.txt --max-drop 1%

test: timed-dependencies
	+@$(call stages,wheel installs)
	+@$(call stages,test-cpp test-arm)
	@$(MAKE) pytest

# What is too slow for `make test`, and nothing that it runs.
release-check: timed-dependencies
	+@$(call stages,wheel installs)
	@$(MAKE) timed-test-tools timed-test-sanitized timed-isolated-wheel timed-release-wheel
	@$(MAKE) pytest MARKS=release

test-tools: build
	$(BIN)/cmake -S . -B $(BUILD) -DBURNISH_TESTS=ON --log-level=WARNING
	$(BIN)/cmake --build $(BUILD) --target burnish_test_tools

# $(call gtest,FOLDER,VARIABLES) runs that build's C++ tests in two processes.
gtest = seq 0 1 | xargs -P 2 -I SHARD_NUMBER env $(2) GTEST_TOTAL_SHARDS=2 \
  GTEST_SHARD_INDEX=SHARD_NUMBER $(1)/bin/burnish_tests --gtest_brief=1

test-cpp: test-tools $(GPU_WHEEL)
	$(BIN)/cmake --build $(BUILD) --target burnish_tests
	$(call gtest,$(BUILD))

test-python: installs wheel test-tools pytest

# These build and install nothing. tests/release.txt says which tests have the mark.
MARKS ?= not release
PYTEST = $(BIN)/pytest -m '$(MARKS)' $(PYTEST_ARGS)
pytest: timed-pytest-main
	+@$(call stages,pytest-tensorflow pytest-ray)

pytest-main:
	$(PYTEST) --numprocesses 2 --dist worksteal

pytest-tensorflow:
	$(PYTEST) tests/python/tensorflow

# Ray looks up a route to a public address, so it gets no network. The first process of a PID
# namespace takes all the others along when it ends.
pytest-ray:
	timeout --foreground --signal KILL 25m \
	  unshare --map-root-user --net --pid --mount-proc --kill-child $(PYTEST) tests/python/ray

CONFIGURE := $(BIN)/cmake -S . -G Ninja --log-level=WARNING -DBURNISH_HEADERS=$(HEADERS)

# A finding in a worker would only cost a candidate its row, so each is written to a file. GCC's
# check for undefined behaviour writes one only by aborting. Unless told, OpenVINO's thread library
# loads its parts in a way that the sanitizers refuse.
FINDINGS := $(CURDIR)/build/sanitized/findings
SANITIZERS := ASAN_OPTIONS=log_path=$(FINDINGS)/of:handle_abort=1 \
  UBSAN_OPTIONS=log_path=$(FINDINGS)/of:abort_on_error=1 TBB_ENABLE_SANITIZERS=1

# The C++ tests again, under the address and undefined-behaviour sanitizers.
test-sanitized: $(VENV)/.dependencies $(GPU_WHEEL)
	$(CONFIGURE) -B build/sanitized -DBURNISH_TESTS=ON -DBURNISH_SANITIZE=ON
	$(BIN)/cmake --build build/sanitized --target burnish_tests
	@rm -rf $(FINDINGS) && mkdir $(FINDINGS)
	$(call gtest,build/sanitized,$(SANITIZERS)); \
	  status=$$?; ! grep -rh . $(FINDINGS) && exit $$status

# Needs Clang 16 or later with libFuzzer; on Debian, clang-19 and libclang-rt-19-dev.
CLANG ?= clang++-19
fuzz: build $(VENV)/.group-test $(VENV)/.frameworks
	$(CONFIGURE) -B build/fuzz -DBURNISH_FUZZ=ON -DCMAKE_CXX_COMPILER=$(CLANG)
	$(BIN)/cmake --build build/fuzz
	$(BIN)/python -m tests.fuzz.run $(FUZZ_ARGS)

# $(call need,TEST,PACKAGES,PURPOSE) installs Debian's packages unless the test holds. Only root can.
define need
	@if { $(1); } > /dev/null; then :; \
	elif [ "$$(id -u)" = 0 ] && command -v apt-get > /dev/null; then \
	  echo "Installing $(2)."; \
	  apt-get update -qq && DEBIAN_FRONTEND=noninteractive \
	    apt-get install -qq --no-install-recommends $(2) > /dev/null; \
	else \
	  echo "The tests of $(3) need programs that are missing." >&2; \
	  echo "On Debian: sudo apt-get install $(2)" >&2; \
	  test -z "$$CI"; \
	fi
endef

browser:
	$(call need,command -v chromium || command -v chromium-browser,chromium fonts-dejavu-core,the report's page)

voice:
	$(call need,command -v espeak-ng,espeak-ng,speech)

# Arm's kernels, in an emulator. On Arm itself they are among the C++ tests.
HAS_ARM := command -v qemu-aarch64 && command -v aarch64-linux-gnu-g++
arm-tools:
ifneq ($(shell uname -m),aarch64)
	$(call need,$(HAS_ARM),qemu-user g++-aarch64-linux-gnu,Arm's kernels)
endif

test-arm: arm-tools
ifneq ($(shell uname -m),aarch64)
	@mkdir -p build/arm
	! { $(HAS_ARM); } > /dev/null || { aarch64-linux-gnu-g++ -std=c++20 -O2 -static -I. \
	  -march=armv8.2-a+dotprod -ffp-contract=off -fno-math-errno -o build/arm/check \
	  tests/arm/main.cpp tests/cpp/engine/kernel_checks.cpp \
	  burnish/engine/kernels/sets/plain.cpp burnish/engine/kernels/sets/neon.cpp && \
	  qemu-aarch64 -cpu max build/arm/check; }
endif

lint: timed-style timed-docs $(VENV)/.group-test $(VENV)/.frameworks
	+@$(call stages,tidy mypy)

style: $(VENV)/.group-lint
	@$(BIN)/clang-format --dry-run --Werror $(CPP_FILES)
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/python cmake/check_layers.py

mypy: $(VENV)/.group-lint $(VENV)/.group-test $(VENV)/.frameworks
	$(BIN)/mypy

# Each folder's files are checked as one, as they are compiled, and the largest folder first.
# The last three have no build here.
TIDY_FILES = $$(ls -S $$(find build/tidy -name 'unity_*.cxx')) burnish/base/format.cpp \
  $$(grep -o 'burnish/engine/kernels/sets/[a-z0-9_]*.cpp' build/tidy/compile_commands.json | sort -u) \
  examples/cpp/main.cpp tests/fuzz/main.cpp tests/arm/main.cpp
tidy: $(VENV)/.group-lint
	@rm -rf build/tidy
	$(CONFIGURE) -B build/tidy -DBURNISH_TESTS=ON -DBURNISH_PYTHON=ON
	@printf '%s\n' $(TIDY_FILES) | grep -v nanobind-static | \
	  xargs -P $(JOBS) -n 1 $(BIN)/clang-tidy -p build/tidy --quiet

format: $(VENV)/.group-lint
	@$(BIN)/clang-format -i $(CPP_FILES)
	$(BIN)/ruff check --select I --fix --quiet
	$(BIN)/ruff format

# The peers and their frameworks stay out of .venv.
BENCH_PYTHON := build/bench-venv/bin/python
BENCH ?= peers
bench: wheel $(TRITON)
	$(UV) venv --quiet --allow-existing --python $(BIN)/python build/bench-venv
	$(UV) pip install --python $(BENCH_PYTHON) --compile-bytecode --reinstall-package burnish \
	  -r benchmarks/requirements.txt build/wheel/*.whl
	$(UV) pip install --quiet --no-deps --target build/older-rivals -r benchmarks/older-requirements.txt
	$(UV) pip uninstall --quiet --python $(BENCH_PYTHON) openvino-telemetry
	$(BENCH_PYTHON) -m benchmarks $(BENCH) $(BENCH_ARGS)

# Runs the suites that have a rival, and writes their table in docs/benchmarks.md and its chart.
bench-page:
	for suite in peers embedding generation speech tasks; do \
	  $(MAKE) bench BENCH=$$suite BENCH_ARGS="--publish $(BENCH_ARGS)" || exit; done

bench-kernels: test-tools
	$(BIN)/cmake --build $(BUILD) --target burnish_kernels_benchmark
	$(BUILD)/bin/burnish-kernels

# What gpu-check needs beyond a machine's own Python, with PyTorch, JAX, ONNX Runtime and pytest.
GPU_KIT := $(CURDIR)/build/gpu-kit
gpu-kit: wheel
	@rm -rf $(GPU_KIT)
	$(UV) pip install --quiet --target $(GPU_KIT)/python scikit-build-core nanobind
	@mkdir $(GPU_KIT)/include $(GPU_KIT)/lib
	cp -rL $(HEADERS)/*/include/* $(VENV)/lib/*/site-packages/openvino/include/openvino \
	  /usr/include/zlib.h /usr/include/zconf.h $(GPU_KIT)/include
	cp -L $$($(CXX) -print-file-name=libz.so) $(GPU_KIT)/lib

# It uses no network and no .venv, and leaves its figures in build/gpu-check/bench.md.
GPU_CHECK := $(CURDIR)/build/gpu-check
gpu-check: export PATH := $(GPU_CHECK)/site/bin:$(subst $(BIN):,,$(PATH))
gpu-check: export PYTHONPATH := $(GPU_CHECK)/site:$(GPU_KIT)/python
gpu-check:
	@test -d $(GPU_KIT) || { echo "Run 'make gpu-kit' where there is a network, and copy build/gpu-kit here." >&2; exit 2; }
	$(PYTHON) -m pip install --quiet --no-index --no-deps --no-build-isolation --upgrade \
	  --target $(GPU_CHECK)/site . -C build-dir=$(GPU_CHECK)/build \
	  -C cmake.define.CMAKE_PREFIX_PATH=$(GPU_KIT)
	CI= $(PYTHON) -m pytest -p no:cacheprovider tests/python/systems/test_gpu.py
	burnish bench cnn --type cpu cuda --use-fp16 --batch-size 1 8 \
	  --dataset-size 16 -o $(GPU_CHECK)/bench.md

clean:
	rm -rf build $(VENV)

$(UV):
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet uv

BUILD_REQUIRES := import sys, tomllib; \
  print(*tomllib.load(sys.stdin.buffer)["build-system"]["requires"], sep="\n")

$(VENV)/.dependencies: pyproject.toml | $(UV)
	$(BIN)/python -c '$(BUILD_REQUIRES)' < pyproject.toml > $@.txt
	$(UV) pip install --quiet -r $@.txt cmake ninja
	$(UV) pip install --quiet --no-build-isolation --compile-bytecode -r pyproject.toml
	$(UV) pip uninstall --quiet openvino-telemetry
	@touch $@

$(VENV)/.frameworks: $(VENV)/.dependencies
	$(UV) pip install --quiet --no-build-isolation -r pyproject.toml --all-extras
	$(UV) pip uninstall --quiet openvino-telemetry
	@touch $@

# It would overwrite onnxruntime, so it gets a folder of its own. It is tested on x86-64 only.
$(GPU_WHEEL): $(VENV)/.dependencies
	@mkdir -p $(@D)
	test "$$(uname -m)" != x86_64 || $(UV) pip install --quiet --no-deps --target $(@D) onnxruntime-gpu
	@touch $@

# Its wheel is for x86-64 only.
$(TRITON): $(VENV)/.dependencies
	$(UV) venv --quiet --allow-existing --python $(BIN)/python $(@D)
	test "$$(uname -m)" != x86_64 || $(UV) pip install --quiet --python $(@D)/bin/python --group triton
	$(UV) pip uninstall --quiet --python $(@D)/bin/python openvino-telemetry
	@touch $@

$(VENV)/.group-%: $(VENV)/.dependencies
	$(UV) pip install --quiet --group $*
	@touch $@
