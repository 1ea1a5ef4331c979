package cmd

import (
	"time"

	"github.com/spf13/cobra"

	"github.com/anpctl/anpctl/internal/wire/nps"
)

func newBridgeAnnounceCommand(a *app) *cobra.Command {
	var f bridgeFlags
	command := &cobra.Command{
		Use:   "announce",
		Short: "Print the signed Announce of a bridge with these flags",
		Long: `Print the signed AnnounceFrame that "bridge serve" with the same flags serves at
/.announce. It declares the protocols of each direction to an NPS registry.

The signing key is made on first use, as bridge/key.pem in anpctl's home. Its
public half goes to stderr. Each Announce has a higher graph_seq than the last.`,
		Example: `  anpctl bridge announce
  anpctl bridge announce --inbound mcp --outbound http,grpc`,
		Args: needArgs(0, 0),
		RunE: func(*cobra.Command, []string) error { return a.runBridgeAnnounce(&f) },
	}
	f.bind(command)
	return command
}

func (a *app) runBridgeAnnounce(f *bridgeFlags) error {
	config, err := f.config()
	if err != nil {
		return err
	}
	announce, err := config.Announcement()
	if err != nil {
		return usageError{err}
	}
	if f.stdio {
		announce.Inbound, announce.Addresses = []string{nps.MCP}, nil
	}
	signer, err := a.bridgeSigner()
	if err != nil {
		return err
	}
	frame, err := signer.Sign(announce, time.Now())
	if err != nil {
		return err
	}
	if err := a.printMessage(frame); err != nil {
		return err
	}
	a.notef("Signed by %s", signer.PublicKey())
	return nil
}
