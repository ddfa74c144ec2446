package cli

import (
	"context"
	"crypto/x509"
	"os"
	"runtime"
	"runtime/debug"
	"time"

	"github.com/rs/zerolog"

	"github.com/mcp-tether/mcp-tether/bridge"
	"github.com/mcp-tether/mcp-tether/internal/process"
	"github.com/mcp-tether/mcp-tether/internal/quickio"
)

// relayCommand is the bridge itself.
type relayCommand struct {
	bridgeFlags `embed:""`
}

func (c *relayCommand) run(ctx context.Context, con *console) (err error) {
	process.SurviveBrokenPipes()
	ctx, stop := process.UntilOrphaned(ctx)
	defer stop()
	stderr := newLossyWriter(con.stderr)
	defer stderr.close(50 * time.Millisecond)
	con = &console{con.stdin, con.stdout, stderr, con.lookupEnv}

	log, end := c.keepingLogger(con, zerolog.InfoLevel)
	defer func() { end(err) }()
	config, err := c.configure(con, log)
	if err != nil {
		return err
	}
	defer closeCredentials(config)
	if config.URL.Scheme == "https" {
		go x509.SystemCertPool() //nolint:errcheck // only to load the roots while the connection is being made
		// Parsing them leaves megabytes of garbage, which an idle process would keep.
		defer time.AfterFunc(time.Second, debug.FreeOSMemory).Stop()
	}
	if file, isFile := con.stdin.(*os.File); isFile {
		var polled bool
		// The relay waits far more than it computes, and waking a second thread costs more than a call's own work.
		if con.stdin, polled = quickio.Input(file); polled && con.getenv("GOMAXPROCS") == "" {
			runtime.GOMAXPROCS(1)
		}
	}
	return bridge.Run(ctx, con.stdin, con.stdout, config)
}
