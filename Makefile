# Each target installs what it needs first. CMake does the building.
BUILD ?= build
CMAKE_FLAGS ?=
JOBS ?= $(shell getconf _NPROCESSORS_ONLN)

# Ninja, unless the folder has been set up for another generator.
GENERATOR = $(if $(wildcard $(BUILD)/CMakeCache.txt),,-G Ninja)
CONFIGURE = cmake -S . -B $(BUILD) $(GENERATOR) $(CMAKE_FLAGS)
COMPILE = cmake --build $(BUILD) --parallel $(JOBS)
CTEST = ctest --test-dir $(BUILD) --parallel $(JOBS) --output-on-failure
NODE_TESTS = TANDEM_NODE_TESTS=$(abspath $(BUILD))/onnx-suites
PYTEST_ENVIRONMENT = TANDEM_PROGRAMS=$(BUILD)/bin PYTHONPATH=$(abspath $(BUILD))/python \
    TANDEM_DRIVERS=$(abspath $(BUILD))/drivers TANDEM_CACHE_DIR=$(abspath $(BUILD))/test-cache POCL_WORK_GROUP_SPECIALIZATION=0
WITH_TESTS = -DTANDEM_BUILD_TESTS=ON -DTANDEM_BUILD_PYTHON=ON \
    -DPython_EXECUTABLE=$(abspath $(BUILD))/venv-test/bin/python

.PHONY: build demo package wheel test test-full test-alone test-ports test-windows bench bench-gpu bench-images
.PHONY: bench-varying bench-varying-gpu bench-operators bench-language bench-language-gpu
.PHONY: bench-sweep bench-serving bench-provider bench-units bench-cpu-sweep test-drivers kernel-report
.PHONY: lint clean test-programs bench-programs

build:
	@scripts/install-packages build
	$(CONFIGURE)
	$(COMPILE)

demo: build
	@scripts/demo $(BUILD)

package: build
	@scripts/install-packages package
	cpack --config $(BUILD)/CPackConfig.cmake -B $(BUILD)/packages

wheel: $(BUILD)/venv-test
	@scripts/install-packages build
	$(BUILD)/venv-test/bin/pip wheel --no-deps --wheel-dir $(BUILD)/packages .

test: test-programs $(BUILD)/onnx-suites
	$(NODE_TESTS) $(CTEST)
	TANDEM_TEST_DEVICES=cpu $(NODE_TESTS) $(PYTEST_ENVIRONMENT) \
	    $(BUILD)/venv-test/bin/pytest --quiet tests/formats/onnx tests/python tests/ort tests/docs \
	    tests/project tests/drivers/test_selftest.py::test_short_part

test-full: test-programs test-alone $(BUILD)/onnx-suites $(BUILD)/venv-bench
	@scripts/install-packages package sanitizers
	TANDEM_TEST_FULL=1 $(NODE_TESTS) $(CTEST) --timeout 14400
	$(NODE_TESTS) $(PYTEST_ENVIRONMENT) $(BUILD)/venv-bench/bin/pytest tests --ignore tests/drivers --ignore tests/windows
	$(NODE_TESTS) $(PYTEST_ENVIRONMENT) CMAKE_FLAGS="$(CMAKE_FLAGS)" scripts/test-sanitized $(BUILD)

# Compiles each source by itself, as clangd does.
test-alone: $(BUILD)/venv-test
	@scripts/install-packages build test bench
	cmake -S . -B $(BUILD)/alone -G Ninja $(WITH_TESTS) -DTANDEM_BUILD_BENCHMARKS=ON -DTANDEM_UNITY=OFF
	cmake --build $(BUILD)/alone --parallel $(JOBS)

test-drivers: test-programs $(BUILD)/venv-bench
	@scripts/install-packages drivers
	$(PYTEST_ENVIRONMENT) $(BUILD)/venv-bench/bin/pytest --verbose tests/drivers

test-ports: test-windows
	@scripts/install-packages build test ports
	scripts/test-ports $(BUILD) $(CMAKE_FLAGS)

test-windows: test-programs $(BUILD)/onnx-suites $(BUILD)/venv-bench
	@scripts/install-packages windows
	scripts/build-for-windows $(BUILD) -DTANDEM_BUILD_TESTS=ON -DTANDEM_WERROR=ON
	$(NODE_TESTS) $(PYTEST_ENVIRONMENT) $(BUILD)/venv-bench/bin/pytest --verbose tests/windows

kernel-report: test-programs bench-programs $(BUILD)/venv-bench
	@scripts/install-packages drivers
	$(BUILD)/venv-bench/bin/python bench/kernel_report.py --bin $(BUILD)/bin $(BENCH_FLAGS)

bench: bench-programs $(BUILD)/venv-bench
	$(BUILD)/venv-bench/bin/python bench/compare.py --bin $(BUILD)/bin $(BENCH_FLAGS)

bench-gpu: bench-programs $(BUILD)/venv-bench
	$(BUILD)/venv-bench/bin/python bench/gpu.py --bin $(BUILD)/bin $(BENCH_FLAGS)

bench-sweep bench-serving bench-provider bench-units bench-cpu-sweep: bench-%: test-programs $(BUILD)/venv-bench
	PYTHONPATH=$(BUILD)/python $(BUILD)/venv-bench/bin/python bench/$(subst -,_,$*).py $(BENCH_FLAGS)

bench-language: test-programs $(BUILD)/venv-bench
	PYTHONPATH=$(BUILD)/python $(BUILD)/venv-bench/bin/python bench/language.py $(BENCH_FLAGS)

bench-language-gpu: build $(BUILD)/venv-bench
	$(BUILD)/venv-bench/bin/python bench/language_gpu.py --bin $(BUILD)/bin $(BENCH_FLAGS)

bench-varying: test-programs $(BUILD)/venv-bench
	PYTHONPATH=$(BUILD)/python $(BUILD)/venv-bench/bin/python bench/varying.py $(BENCH_FLAGS)

bench-varying-gpu: test-programs $(BUILD)/venv-bench
	PYTHONPATH=$(BUILD)/python $(BUILD)/venv-bench/bin/python bench/varying_gpu.py $(BENCH_FLAGS)

bench-operators: test-programs
	PYTHONPATH=$(BUILD)/python $(BUILD)/venv-test/bin/python bench/operators.py $(BENCH_FLAGS)

bench-images: test-programs
	PYTHONPATH=$(BUILD)/python $(BUILD)/venv-test/bin/python bench/images.py $(BENCH_FLAGS)

lint: $(BUILD)/venv-lint $(BUILD)/venv-test
	@scripts/install-packages build test bench
	cmake -S . -B $(BUILD)/lint -G Ninja $(WITH_TESTS) -DTANDEM_BUILD_BENCHMARKS=ON
	scripts/lint $(BUILD)

clean:
	rm -rf $(BUILD)

test-programs: $(BUILD)/venv-test
	@scripts/install-packages build test
	$(CONFIGURE) $(WITH_TESTS)
	$(COMPILE)

bench-programs:
	@scripts/install-packages build bench
	$(CONFIGURE) -DTANDEM_BUILD_BENCHMARKS=ON
	$(COMPILE)

$(BUILD)/onnx-suites: tests/formats/onnx/write_suites.py $(BUILD)/venv-test
	$(BUILD)/venv-test/bin/python $< $@.partial
	rm -rf $@ && mv $@.partial $@

$(BUILD)/venv-%: scripts/requirements-%.txt
	@scripts/install-packages $*
	python3 -m venv $@
	$@/bin/pip install --quiet --requirement $<
	@touch $@
