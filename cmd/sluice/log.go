package main

import (
	"log/slog"
	"os"

	"golang.org/x/term"
)

func newLogger(format string, level slog.Leveler) *slog.Logger {
	options := &slog.HandlerOptions{Level: level}
	if wantsText(format, os.Stderr) {
		return slog.New(slog.NewTextHandler(os.Stderr, options))
	}
	return slog.New(slog.NewJSONHandler(os.Stderr, options))
}

func wantsText(format string, sink *os.File) bool {
	return format == "text" || format == "" && term.IsTerminal(int(sink.Fd()))
}
