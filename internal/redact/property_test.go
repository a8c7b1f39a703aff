package redact

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/netip"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/wsxd/wsxd/internal/testutil/testenv"
)

func randomIdentity(rng *rand.Rand) string {
	switch rng.IntN(7) {
	case 0:
		return fmt.Sprint(76561197960265728 + uint64(rng.Uint32()))
	case 1:
		return fmt.Sprintf("STEAM_0:%d:%d", rng.IntN(2), rng.Uint32())
	case 2:
		return fmt.Sprintf("[U:1:%d]", rng.Uint32())
	case 3:
		return fmt.Sprintf("%d.%d.%d.%d", 128+rng.IntN(96), rng.IntN(256), rng.IntN(256), 1+rng.IntN(255))
	case 4:
		address := [16]byte{0x20, 0x01}
		for range rng.IntN(20) {
			address[2+rng.IntN(14)] = byte(rng.Uint32())
		}
		return netip.AddrFrom16(address).String()
	case 5:
		return fmt.Sprintf("first.last%d@mail%d.example", rng.IntN(99), rng.IntN(99))
	}
	names := []string{"José Müller", "desktop-7qk2", "ZOË", "[tag]wolf", "田中太郎", "12345678901234567890", "s3cr3t/pass+word"}
	return names[rng.IntN(len(names))]
}

func pick(rng *rand.Rand, choices ...string) string { return choices[rng.IntN(len(choices))] }

func randomText(rng *rand.Rand, alphabet string, n int) (text string) {
	for range n {
		text += string(alphabet[rng.IntN(len(alphabet))])
	}
	return text
}

// randomLabelled returns a private value in one of the ways that logs label it, and the same with # in its place.
func randomLabelled(rng *rand.Rand) (text, want string) {
	const letters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
	var label, value string
	switch rng.IntN(4) {
	case 0:
		label, value = pick(rng, "accessToken", "access_token", "auth-token", "TOKEN", "clientSecret", "api_key", "steamLoginSecure"), randomText(rng, letters, 16+rng.IntN(400))
	case 1:
		label, value = pick(rng, "password", "AUTH_PASSWORD"), randomText(rng, letters+"0123456789!$", 1+rng.IntN(20))
	case 2:
		label, value = pick(rng, "username", "epicusername", "PersonaName", "Gamertag", "account_name", "DisplayName", "SteamUser", "hostname"), randomText(rng, letters, 10)
	default:
		label, value = pick(rng, "epicuserid", "MachineId", "xuid", "AccountID", "device_id", "uuid", "ProductUserId", "pfid", "LoginId"), "1"+randomText(rng, "0123456789abcdef", 31)
	}
	form := pick(rng, `%s=%s,`, `%s: %s;`, `-%s=%s -x,`, `--%s %s --x,`, `[--%s, %s, --x]`, `["--%s","%s"]`, `['--%s', '%s']`,
		"[\"--%s\",\n\t\"%s\"]", "{\"%s\":\n\t\"%s\"}", `%s '%s'`, `{"%s":"%s"}`, `{"%s" : "%s"}`, "\"%s\"\t\t\"%s\"", `<%s>%s</x>`, `?%s=%s&x`, `%%22%s%%22%%3A%%22%s%%22`, `{\u0022%s\u0022:\u0022%s\u0022}`)
	text, want = fmt.Sprintf(form, label, value), fmt.Sprintf(form, label, "#")
	for depth := rng.IntN(4); depth > 0 && form[0] == '{'; depth-- {
		text, want = fmt.Sprintf(`{"data":%q}`, text), fmt.Sprintf(`{"data":%q}`, want)
	}
	return text, want
}

// randomNamed is randomLabelled for the sentences and paths in which one platform names an account.
func randomNamed(rng *rand.Rand) (text, want string) {
	form, value := pick(rng, "Setting user: %s,", "[Server thread/INFO]: %s joined the game", "[Server thread/INFO]: %s left the game", "LocalPlayer['%s'/7]",
		"Join request: /A?Name=%s?B=1,", "Join succeeded: %s,", "Player connected: %s,", "Logged in as %s,", "Logging in user '%s'", "GameProfile[name=%s,"),
		"N"+randomText(rng, "abcdefghijklmnopqrstuvwxyz0123456789_", 11)
	if rng.IntN(3) == 0 {
		form, value = pick(rng, `Steam\userdata\%s\480`, "xuid(%s)", "wss://jo:%s@localhost"), fmt.Sprint(1e9+rng.IntN(1e9))
	}
	return fmt.Sprintf(form, value), strings.Replace(fmt.Sprintf(form, "#"), "jo:#", "#", 1)
}

// randomVersion returns four numbers that could be an address, in a place that shows them to be none.
func randomVersion(rng *rand.Rand) string {
	form := pick(rng, "mod-%s.jar", "Mod_1.12.2-%s-universal.zip", "libx.so.%s", "lib/%[1]s/lib-%[1]s.jar", "v%s", "ver. %s", "Set GameVersion to %s",
		`{"gpuDriver":"%s"}`, `{\"runtime_version\": \"%s\"}`, "Driver: Adrenalin %s", "Mono %s", "Chrome/%s", "%s-beta", "at mod@%s/a.B.c(B.java)",
		"textures_%s.png", "Driver: Intel(R) UHD Graphics %s", "Driver Version: %[1]s (internal:%[1]s)", "[Info : BepInEx] Loading [Big Mod %s]",
		"Mozilla/5.0 (X11) Vivaldi/%s", "versions {%s}", "Libs_%s_x64", "VERSION_ID=%s")
	return fmt.Sprintf(form, fmt.Sprintf("%d.%d.%d.%d", 1+rng.IntN(99), rng.IntN(99), rng.IntN(99), rng.IntN(256)))
}

func TestPlantedLabelledValuesVanishAndPlantedVersionsSurvive(t *testing.T) {
	evidence := []string{"netty@4.1.97.Final", "0.0.0.0:7777", "127.0.0.1", "[::1]:80", "[::]:80", "/root/Level", "the root node", "token: red", "userId=3"}
	placeholders := strings.NewReplacer(SecretPlaceholder, "#")
	for seed := range uint64(2000) {
		rng := rand.New(rand.NewPCG(seed, 1))
		var text, want string
		for range 6 {
			private, hidden := randomLabelled(rng)
			if rng.IntN(4) == 0 {
				private, hidden = randomNamed(rng)
			}
			kept := pick(rng, " ", "\n") + pick(rng, randomVersion(rng), pick(rng, evidence...)) + pick(rng, " from ", ", ", "\n")
			text += fmt.Sprintf("%s%s203.0.113.%d\n", private, kept, rng.IntN(256))
			want += hidden + kept + "#\n"
		}
		r := New(Identities{Users: []string{"root"}, Players: []string{"root"}})
		got, _ := r.Log([]byte(text), false)
		if placeholders.Replace(masked(string(got))) != want || r.String(string(got)) != string(got) {
			t.Fatalf("seed %d:\n%s\nbecame\n%s\nand then\n%s", seed, text, got, r.String(string(got)))
		}
	}
}

// Each identity turns into exactly one placeholder, and all around it stays.
func TestPlantedIdentitiesVanishAndNothingElse(t *testing.T) {
	evidence := []string{"std::vector", "12:34:56", "0.76561198000000001", "1.2.3.4", "-1e-7", "maximum", "größe", "%USERNAME%"}
	gaps := []string{" ", "\n", "\t", ",", "\"", "(", ")", "=", " - ", ";", "|", "<", "/"}
	placeholders := strings.NewReplacer(UserPlaceholder, "#", ComputerPlaceholder, "#", SecretPlaceholder, "#")
	for seed := range uint64(2000) {
		rng := rand.New(rand.NewPCG(seed, 0))
		var text, want string
		for range 8 {
			gap, word := gaps[rng.IntN(len(gaps))], evidence[rng.IntN(len(evidence))]
			if rng.IntN(2) == 0 {
				text, want = text+word+gap, want+placeholders.Replace(word)+gap
			} else {
				text, want = text+randomIdentity(rng)+gap, want+"#"+gap
			}
		}
		r := New(known)
		got := r.String(text)
		if placeholders.Replace(masked(got)) != want || r.String(got) != got {
			t.Fatalf("seed %d: %q\nbecame %q\n  then %q", seed, text, got, r.String(got))
		}
		doc, _ := json.Marshal([]string{text})
		var values []string
		if doc, err := r.JSON(doc); err != nil || json.Unmarshal(doc, &values) != nil || values[0] != got {
			t.Fatalf("seed %d: as JSON %s, as text %q (%v)", seed, doc, got, err)
		}
	}
}

// The finders look behind and ahead, so texts that start or end in the middle of a shape matter.
func TestScrapsOfShapesAreHarmless(t *testing.T) {
	scraps := strings.Split(`\|\u|\u00e9|\n|%|%4|%40|@|.|:|::|[|[U:1:|]|STEAM_0:|1|10.0.0.|76561198000000001|fe80|/|/home/|\Users\|C:| |"|'|=|token|password|username|userid|--|,|{|(|v|version|http:|eyJ|\u0022|%22|max|é|田|hash:|%USERNAME%|pin7|a.bc|m|;`+"|\x1b[|\xff|\x00", "|")
	rng := rand.New(rand.NewPCG(1, 0))
	redactors := []*Redactor{New(known), Outbound(known)}
	for i := range 100_000 {
		var text string
		for range 1 + rng.IntN(6) {
			text += scraps[rng.IntN(len(scraps))]
		}
		r := redactors[i%2]
		if got, _ := r.Log([]byte(text), false); !utf8.Valid(got) {
			t.Fatalf("%q became %q", text, got)
		}
		if got := r.String(text + "\n max"); !strings.HasSuffix(got, "\n "+UserPlaceholder) || utf8.ValidString(text) && !utf8.ValidString(got) {
			t.Fatalf("%q became %q", text, got)
		}
	}
}

func TestRealStatesAreUntouched(t *testing.T) {
	states := testenv.Data(t, "lux-states.jsonl.gz")
	if got, err := New(known).JSON(states); err != nil || !bytes.Equal(got, states) {
		t.Errorf("states without any identity changed (%v)", err)
	}
}

func BenchmarkJSON(b *testing.B) {
	states := testenv.Data(b, "lux-states.jsonl.gz")
	b.SetBytes(int64(len(states)))
	for b.Loop() {
		if _, err := New(known).JSON(states); err != nil {
			b.Fatal(err)
		}
	}
}

func BenchmarkText(b *testing.B) {
	rng := rand.New(rand.NewPCG(1, 0))
	var log []byte
	for i := 0; len(log) < 4<<20; i++ {
		log = fmt.Appendf(log, "2026-01-02 12:34:56.789 INFO world/step.cpp:120 tick=%d moved unit %d to (%f, %f)", i, rng.IntN(999), rng.Float64(), rng.Float64())
		if i%4 == 0 {
			log = append(log, " for "+randomIdentity(rng)...)
		}
		log = append(log, '\n')
	}
	b.SetBytes(int64(len(log)))
	for b.Loop() {
		New(known).Log(log, false)
	}
}

// Text made of one finder's favourite bytes must not cost quadratic time.
func BenchmarkRepetitiveText(b *testing.B) {
	for _, unit := range []string{"a@", "1.", "a:", "::", "/home/a ", "/", "%40", "max ", "token=", "userid=", `user:"`, "user=a ", "token \\", "1.2.3.5 ", "eyJ.", "http:", "a://", "--token\n", "['", "version 1.2.3.5 ", "[1;", "a1"} {
		b.Run(strings.ReplaceAll(unit, "/", "|"), func(b *testing.B) {
			text := bytes.Repeat([]byte(unit), 1<<20/len(unit))
			b.SetBytes(int64(len(text)))
			for b.Loop() {
				New(known).Log(text, false)
			}
		})
	}
}
