# `make` exports box.py, builds main.c against it, and runs the program.
# PYTHON needs ctpy. The default is the environment that the top-level Makefile sets up, if it has.
PYTHON ?= $(firstword $(wildcard ../../.venv/bin/python) python3)
CFLAGS ?= -std=c99 -O2 -Wall -Wextra
# Every target, unless this is, for example, --target avx2.
EXPORT_FLAGS ?=

run: build/main
	build/main

build/main: main.c build/libbox.so
	$(CC) $(CFLAGS) -Ibuild main.c -Lbuild -lbox -Wl,-rpath,'$$ORIGIN' -o $@

build/libbox.so: box.py
	"$(PYTHON)" -m ctpy export box.py -o $@ $(EXPORT_FLAGS)
	"$(PYTHON)" -m ctpy verify $@

clean:
	rm -rf build

.PHONY: run clean
