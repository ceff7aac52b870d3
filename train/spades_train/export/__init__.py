"""Modules as files that play without torch, and files as modules."""
