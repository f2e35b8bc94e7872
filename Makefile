PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint docs peers bench clean

demo: .venv/.installed
	mkdir -p build/demo
	$(BIN)/eqdisc simulate --library zk_rlw --model ZK --speed 1 -o build/demo/one.h5
	$(BIN)/eqdisc identify build/demo/one.h5 --library zk_rlw
	$(BIN)/eqdisc simulate --library zk_rlw --model ZK --start two-vortices -o build/demo/two.h5
	$(BIN)/eqdisc identify build/demo/two.h5 --library zk_rlw

# One thread a worker: the tests are small, and run side by side.
test: lint
	OMP_NUM_THREADS=1 $(BIN)/pytest -q -n auto

lint: .venv/.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: .venv/.installed
	$(BIN)/mkdocs build --strict

# What the scripts in benchmarks/ compare eqdisc with.
peers: .venv/.installed
	$(BIN)/pip install -q -c constraints.txt -e '.[bench]'

# Every timing, into build/speed.md. Some of them: make bench ARGS="weak screen"
bench: peers
	$(BIN)/python -m compileall -q eqdisc candidates benchmarks
	$(BIN)/python benchmarks/bench.py $(ARGS)

.venv/.installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -q -c constraints.txt -e '.[dev]'
	touch $@

clean:
	rm -rf .venv build dist site *.egg-info
