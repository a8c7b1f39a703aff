package hub

import (
	"testing"

	"github.com/wsxd/wsxd/internal/hub/index/indextest"
)

func TestMain(m *testing.M) {
	defer indextest.Stop()
	m.Run()
}
