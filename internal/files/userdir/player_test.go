package userdir

import (
	"bytes"
	"os"
	"path/filepath"
	"runtime"
	"testing"
)

func claim(t *testing.T, dir, role string) *Player {
	t.Helper()
	p, err := ClaimPlayer(dir, role)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(p.Release)
	return p
}

func TestDaemonsOnOneFolderAreTwoAndEachFindsItsOwnPlayerAgain(t *testing.T) {
	dir := t.TempDir()
	host, guest, twin := claim(t, dir, "host"), claim(t, dir, "guest"), claim(t, dir, "guest")
	if bytes.Equal(host.Secret, guest.Secret) || bytes.Equal(guest.Secret, twin.Secret) {
		t.Fatal("two at once are one player")
	}
	host.Release()
	guest.Release()
	if !bytes.Equal(claim(t, dir, "guest").Secret, guest.Secret) {
		t.Error("the guest came back as another")
	}
	if !bytes.Equal(claim(t, dir, "renamed").Secret, host.Secret) {
		t.Error("other flags made another player")
	}
	if info, err := os.Stat(filepath.Join(dir, "players", "1.json")); err != nil || runtime.GOOS != "windows" && info.Mode().Perm() != 0o600 {
		t.Errorf("others can read the secret: %v", err)
	}
}

func FuzzAnyPlayerFileYieldsAPlayerThatLasts(f *testing.F) {
	for _, content := range []string{"", "null", `{"secret":"c2hvcnQ="}`, "\x00\x00\x00", `{"secret":"AAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA=","role":"x"}`} {
		f.Add([]byte(content))
	}
	f.Fuzz(func(t *testing.T, content []byte) {
		dir := t.TempDir()
		claim(t, dir, "").Release()
		if err := os.WriteFile(filepath.Join(dir, "players", "1.json"), content, 0o600); err != nil {
			t.Fatal(err)
		}
		first := claim(t, dir, "")
		first.Release()
		if len(first.Secret) != playerSecretSize || !bytes.Equal(claim(t, dir, "").Secret, first.Secret) {
			t.Fatal("the player did not last")
		}
	})
}

func TestAPlayerOfFormat1Opens(t *testing.T) {
	p, err := readPlayer(filepath.Join("testdata", "player-1.json"))
	if err != nil || p == nil || p.Format != 1 || string(p.Secret) != "0123456789abcdef0123456789abcdef" || p.Role != "host" {
		t.Errorf("%+v, %v", p, err)
	}
}
