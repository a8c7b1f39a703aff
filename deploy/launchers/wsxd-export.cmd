@echo off
rem Packs the last launch into a zip beside this file, to send to the game's developer.
if exist "%~dp0wsxd.toml" set "WSXD_CONFIG=%~dp0wsxd.toml"
"%~dp0wsxd.exe" export --out "%~dp0."
pause
