package process

import (
	"context"
	"os"
)

func awaitDeath(_ context.Context, parent int) (died bool) {
	process, err := os.FindProcess(parent)
	if err == nil {
		_, err = process.Wait()
	}
	return err == nil
}
