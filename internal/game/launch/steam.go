package launch

import (
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// steamFiles are where plain games, Unity and Unreal keep what Steam needs, seen from the program.
var steamFiles = []string{
	"steam_appid.txt", "*steam_api*", "lib*/*steam_api*", "*_Data/Plugins/*steam_api*", "*_Data/Plugins/*/*steam_api*",
	"Engine/Binaries/ThirdParty/Steamworks",
}

// IsSteamGame reports whether Steam started us, or the command names something in
// a Steam library or a program that ships with Steam's API.
func IsSteamGame(args []string) bool {
	program, _ := exec.LookPath(args[0]) // with exec.ErrDot, the path is good
	program, _ = filepath.Abs(program)
	inLibrary := func(path string) bool {
		return slices.Contains(strings.Split(strings.ToLower(filepath.ToSlash(path)), "/"), "steamapps")
	}
	shipped := func(pattern string) bool {
		found, _ := fs.Glob(os.DirFS(filepath.Dir(program)), pattern)
		return len(found) > 0
	}
	return os.Getenv("SteamAppId") != "" || inLibrary(program) || slices.ContainsFunc(args, inLibrary) || slices.ContainsFunc(steamFiles, shipped)
}
