# Any other argument of Lightning's Trainer can be set too, as in trainer.accumulate_grad_batches=2.
max_epochs: ${oc.select:model.training.max_epochs,1}
gradient_clip_val: ${oc.select:model.training.gradient_clip_val,null}
check_val_every_n_epoch: 5  # And after the last.
patience: null              # Stop when the training loss has not fallen for this many epochs.
accelerator: auto
devices: 1                  # More train by DDP, each on a batch of data.batch_size.
precision: auto             # bfloat16 where the hardware has it.
compile: null               # A backend of torch.compile, such as inductor, with CUDA graphs on a GPU.
