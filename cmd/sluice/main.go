// Sluice is a reverse proxy with an embedded Kubernetes ingress controller.
package main

import (
	"fmt"
	"os"

	"github.com/spf13/cobra"
)

const defaultConfig = "config.hcl"

func main() {
	root := &cobra.Command{
		Use:           "sluice",
		Short:         "A reverse proxy with an embedded Kubernetes ingress controller",
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w: see %q", err, cmd.CommandPath()+" --help")
	})
	root.AddCommand(newRunCommand(), newCheckCommand(), newVersionCommand())
	root.AddCommand(newApplyCommand(), newGetCommand(), newDescribeCommand(), newDeleteCommand(), newExplainCommand(), newStoreCommand(), newDeploymentsCommand(), newReconcileCommand(), newRolloutCommand())
	if err := root.Execute(); err != nil {
		printError(root, err)
		os.Exit(1)
	}
}
