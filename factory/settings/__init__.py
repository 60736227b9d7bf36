"""The recipe's sections. Standard library only, so a recipe is checked before torch or Ray load."""
