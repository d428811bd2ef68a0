# The keys that every source shares.
labels: null           # Names with their mask values or colours, or a list of the layout's own names, or all.
background: []         # Mask values or colours to treat as background.
splits: null           # A CSV of case, subject and split. By default splits.csv in the root, if it is there.
subject_pattern: null  # A regular expression whose first group, in a case's name, is its subject.
subjects: null         # one_per_image, if no two pictures are of one person.
val_share: 0.15        # Of the subjects, where splits are drawn.
test_share: 0.2
split_seed: 0
skip_unusable: false
batch_size: ${oc.select:model.training.batch_size,8}
num_workers: null      # By default, to suit the device.
memory_gb: 2.0         # Prepared training data past this go to disk.
