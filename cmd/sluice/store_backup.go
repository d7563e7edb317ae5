package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/internal/store"
	"github.com/sluice/sluice/internal/store/backup"
)

func newStoreExportCommand(flags *storeFlags) *cobra.Command {
	var output string
	cmd := &cobra.Command{
		Use:     "export",
		Short:   "Write every document, private keys included, to a file",
		Example: "  sluice store export -o backup.jsonl\n  sluice store export | sluice store import --store redis://redis:6379 -",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return flags.use(cmd, func(ctx context.Context, s store.Store, name string) error {
				all, err := s.Changes(ctx, 0)
				if err != nil {
					return err
				}
				if all.Head.Revision == 0 {
					// Its export would replace a good backup, or empty the store that it is piped into.
					return fmt.Errorf("there is nothing to export, as %s is new or was emptied: check that it is the store you mean", name)
				}
				if output == "-" {
					if err := makePrivate(cmd.OutOrStdout()); err != nil {
						fmt.Fprintf(cmd.ErrOrStderr(), "warning: others may be able to read the private keys in the export: %v\n", err)
					}
					return backup.Write(cmd.OutOrStdout(), all)
				}
				if err := writeStoreExport(output, name, all); err != nil {
					return fmt.Errorf("cannot write %s: %w", output, err)
				}
				fmt.Fprintf(cmd.OutOrStdout(), "exported revision %d of %s to %s; documents: %d\n", all.Head.Revision, name, output, len(all.Documents))
				return nil
			})
		},
	}
	cmd.Flags().StringVarP(&output, "output", "o", "-", "the `file` to write, or - for standard output")
	return cmd
}

// makePrivate keeps other users from a file that a shell has redirected the output to.
func makePrivate(output io.Writer) error {
	file, ok := output.(*os.File)
	if !ok {
		return nil
	}
	info, err := file.Stat()
	if err != nil || !info.Mode().IsRegular() || info.Mode()&0o077 == 0 {
		return err
	}
	return file.Chmod(info.Mode() & 0o700)
}

// writeStoreExport replaces a file in one step, by one that only its owner can read.
func writeStoreExport(path, storeURL string, all store.Changes) error {
	if old, err := os.Stat(path); err == nil {
		storeFile, _ := os.Stat(strings.TrimPrefix(storeURL, "file:")) // other backends have none
		switch {
		case !old.Mode().IsRegular():
			return errors.New("it is not a regular file: leave out -o, and redirect the output")
		case os.SameFile(old, storeFile):
			return errors.New("it is the store itself")
		}
		if path, err = filepath.EvalSymlinks(path); err != nil {
			return err
		}
	}
	dir, err := os.Open(filepath.Dir(path))
	if err != nil {
		return err
	}
	defer dir.Close()
	file, err := os.CreateTemp(dir.Name(), ".export-*")
	if err != nil {
		return err
	}
	defer os.Remove(file.Name()) //nolint:errcheck // it is gone once renamed
	if err := errors.Join(backup.Write(file, all), file.Sync(), file.Close()); err != nil {
		return err
	}
	return errors.Join(os.Rename(file.Name(), path), dir.Sync())
}

func newStoreImportCommand(flags *storeFlags) *cobra.Command {
	var replace, dryRun bool
	cmd := &cobra.Command{
		Use:   "import FILE|-",
		Short: "Fill a store from an export, and have every replica follow it",
		Args:  cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			documents, err := readStoreExport(cmd, args[0])
			if err != nil {
				return fmt.Errorf("cannot import %s: %w", args[0], err)
			}
			return flags.use(cmd, func(ctx context.Context, s store.Store, name string) error {
				current, err := s.Changes(ctx, 0)
				if err != nil {
					return err
				}
				plan, err := backup.NewPlan(current, documents, replace)
				if errors.Is(err, backup.ErrNotEmpty) {
					return fmt.Errorf("%s: %w; --replace makes it equal to the export, and --dry-run counts what that changes", name, err)
				} else if err != nil {
					return fmt.Errorf("%s: %w", name, err)
				}
				if len(plan.Commits) > 1 {
					fmt.Fprintf(cmd.ErrOrStderr(), "warning: the import takes %d commits, and replicas may serve the states between them\n", len(plan.Commits))
				}
				outcome := "would import"
				if !dryRun {
					if _, err := plan.Apply(ctx, s); err != nil {
						return err
					}
					outcome = "imported"
				}
				fmt.Fprintf(cmd.OutOrStdout(), "%s into %s: %d created, %d replaced, %d deleted, %d unchanged\n",
					outcome, name, plan.Created, plan.Replaced, plan.Deleted, plan.Unchanged)
				return nil
			})
		},
	}
	cmd.Flags().BoolVar(&replace, "replace", false, "overwrite the store's documents, and delete those that the export lacks")
	cmd.Flags().BoolVar(&dryRun, "dry-run", false, "check the file and count the changes, but make none")
	return cmd
}

func readStoreExport(cmd *cobra.Command, path string) ([]store.Document, error) {
	if path == "-" {
		return backup.Read(cmd.InOrStdin())
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return backup.Read(file)
}
