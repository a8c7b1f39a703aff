package hub

import (
	"os"
	"testing"

	"github.com/wsxd/wsxd/internal/hub/index/indextest"
)

func TestMain(m *testing.M) { os.Exit(indextest.Main(m)) }
