@echo off
rem Starts a game with wsxd beside it. Keep this file next to wsxd.exe and your wsxd.toml.
rem Drop the game's .exe on it, or put this in Steam's launch options:
rem   "C:\path\to\wsxd-play.cmd" %command%
setlocal DisableDelayedExpansion
set play_with="%~dp0wsxd.exe" run --config "%~dp0wsxd.toml" --
if not exist "%~dp0wsxd.exe" goto alone
if exist "%~dp0wsxd.toml" goto start
echo wsxd.toml is not beside this file; wsxd will only record 1>&2
set play_with="%~dp0wsxd.exe" run --
goto start

:alone
echo wsxd.exe is not beside this file; starting the game without it 1>&2
set "play_with="

:start
if /i "%~x1"==".exe" goto plain
if not defined cmdcmdline goto plain
rem Explorer quotes a dropped path only if it has a space, so cmd may have cut it at an ampersand.
set "play_line=%cmdcmdline:"=%"
set "play_dropped=%play_line:*.cmd =%"
if "%play_dropped%"=="%play_line%" goto plain
if not exist "%play_dropped%" goto plain
%play_with% "%play_dropped%"
rem Without /b, so that cmd does not run the rest of the path as a command.
exit %errorlevel%

:plain
%play_with% %*
exit /b %errorlevel%
