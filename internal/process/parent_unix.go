//go:build !windows

package process

import (
	"context"
	"os"
	"time"
)

func awaitDeath(ctx context.Context, parent int) (died bool) {
	for os.Getppid() == parent {
		select {
		case <-ctx.Done():
			return false
		case <-time.After(time.Second / 2):
		}
	}
	return true
}
