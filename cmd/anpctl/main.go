// Command anpctl builds, signs, verifies, sends and inspects Agent Network Protocol messages.
package main

import (
	"os"

	"github.com/anpctl/anpctl/cmd"
)

func main() { os.Exit(cmd.Main()) }
