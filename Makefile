PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/python -m pip install --quiet --constraint constraints.txt

BIOGRAPHY := Maren coordinates bedside care on a cardiac ward, where she mentors new graduates and teaches patients \
to manage their medication at home.
QUESTION := What is this person's profession? Options: psychologist, surgeon, nurse, dentist, physician

.PHONY: demo serve test test-oldest lint benchmark docs notebooks

demo: .venv/installed
	$(BIN)/hf-contrastive explain "$(BIOGRAPHY)" --model google/flan-t5-base --template "{text}\n$(QUESTION)" \
		--labels psychologist,surgeon,nurse,dentist,physician --target nurse --foil physician \
		--output demo.html --overwrite
	@echo "The same heat map, with scores on hover, is in demo.html."

serve: .venv/installed
	$(BIN)/hf-contrastive serve

DEVICE ?= cpu
test: .venv/installed
	$(BIN)/python -m pytest --numprocesses auto --maxprocesses 4 --dist worksteal --device $(DEVICE)

# The same tests with each library at the floor that setup.cfg gives it.
OLDEST ?= .venv/oldest
test-oldest:
	test -x $(OLDEST)/bin/python || $(PYTHON) -m venv $(OLDEST)
	sed -nE '/^install_requires/,/^$$/s/^ +([a-z-]+)>=([0-9.]+).*/\1==\2/p' setup.cfg > $(OLDEST)/floors.txt
	$(OLDEST)/bin/python -m pip install --quiet --constraint $(OLDEST)/floors.txt --editable ".[dev]"
	$(OLDEST)/bin/python -m pytest --numprocesses auto --maxprocesses 4 --dist worksteal

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports --no-cache
	$(BIN)/mypy src
	$(BIN)/mypy --explicit-package-bases metrics dataset_scripts benchmarks

benchmark: .venv/installed
	$(BIN)/python -m benchmarks

# The manual, in site/. A broken link or a docstring that does not fit its function fails the build.
# Its search box needs a server, such as `mkdocs serve`.
docs: .venv/installed
	PATH="$(CURDIR)/$(BIN):$$PATH" mkdocs build --strict

# Runs each notebook from top to bottom, and leaves its file as it is. They download four small models and Medical BIOS.
NOTEBOOKS ?= classifier language_model components paper_study
notebooks: .venv/installed
	$(BIN)/jupyter-execute $(NOTEBOOKS:%=notebooks/%.ipynb)

# torch goes first, so that no other package chooses its build.
.venv/installed: constraints.txt setup.cfg
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(PIP) torch==2.13.0
	$(PIP) --editable ".[dev,docs,notebooks]"
	touch $@
