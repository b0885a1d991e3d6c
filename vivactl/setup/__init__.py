"""Getting Viva going on a machine: service managers and completion."""
