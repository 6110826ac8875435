"""Needs: where a tool call uses text that only earlier tool results gave the agent."""
