"""Receivers with a radio front end. Here its transistors meet its equations and the air."""
